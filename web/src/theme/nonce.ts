/** The content policy lets in only the style elements that carry this. The node writes it into each page that it serves. */
export const styleNonce = document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.nonce ?? "";
