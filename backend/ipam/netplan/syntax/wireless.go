package syntax

var wifiAuth = object(authKeys, keys{
	"key-management": anyOf(newerKeyManagement, oneOf("none", "psk", "eap", "802.1x")),
})

var wifiKeys = keys{
	"access-points": mapOf(freeText, object(keys{
		"auth":           wifiAuth,
		"band":           oneOf("2.4GHz", "2.4G", "5GHz", "5G"),
		"bssid":          mac,
		"channel":        number,
		"hidden":         boolean,
		"mode":           oneOf("infrastructure", "adhoc", "ap"),
		"networkmanager": networkManager,
		"password":       freeText,
	})),
	"auth":              wifiAuth,
	"regulatory-domain": matching(`[A-Z]{2}|00`, "a country's code like GB, or 00"),
	"wakeonwlan": listOf(oneOf("default", "any", "disconnect", "magic_pkt", "gtk_rekey_failure", "eap_identity_req",
		"four_way_handshake", "rfkill_release", "tcp")),
}

var modemKeys = keys{
	"apn":             freeText,
	"auto-config":     boolean,
	"device-id":       freeText,
	"network-id":      freeText,
	"number":          freeText,
	"password":        freeText,
	"pin":             freeText,
	"sim-id":          freeText,
	"sim-operator-id": freeText,
	"username":        freeText,
}
