import { NativeSelect, TextInput } from "@mantine/core";
import { useState } from "react";
import { graphql, type Schema } from "~/api/graphql";
import { request } from "~/api/request";
import { Ask } from "~/ui/Ask";
import { saveFile } from "~/ui/files";

const ExportQuery = graphql(`
  query ExportHosts($filter: HostFilter, $format: String!, $domain: String!, $nameServer: String!, $network: String!) {
    exportHosts(filter: $filter, format: $format, domain: $domain, nameServer: $nameServer, network: $network)
  }
`);

const csv = { value: "csv", label: "Spreadsheet (CSV)", file: "hosts.csv" };

const formats = [
  csv,
  { value: "yaml", label: "Documents (YAML)", file: "hosts.yaml" },
  { value: "ansible", label: "Ansible inventory", file: "inventory.yaml" },
  { value: "zone", label: "DNS zone", file: "hosts.zone" },
  { value: "reverse-zone", label: "Reverse DNS zone", file: "reverse.zone" },
  { value: "dnsmasq", label: "dnsmasq reservations", file: "dnsmasq.conf" },
  { value: "kea", label: "Kea reservations, IPv4", file: "kea-dhcp4.conf" },
  { value: "kea6", label: "Kea reservations, IPv6", file: "kea-dhcp6.conf" },
];

export function Export({ filter }: { filter: Schema<"HostFilter"> }) {
  const [format, setFormat] = useState(csv);
  return (
    <Ask
      label="Export"
      title="Export the hosts that are listed"
      verb="Download"
      needs="VIEWER"
      onSubmit={async ({ text }) => {
        const options = { domain: text("domain"), nameServer: text("nameServer"), network: text("network") };
        saveFile(format.file, (await request(ExportQuery, { filter, format: format.value, ...options })).exportHosts);
        return undefined;
      }}
    >
      <NativeSelect
        label="Format"
        data={formats.map(({ value, label }) => ({ value, label }))}
        value={format.value}
        onChange={({ target }) => setFormat(formats.find(({ value }) => value === target.value) ?? csv)}
        data-autofocus
      />
      {format.value.endsWith("zone") && (
        <>
          <TextInput name="domain" label="Domain" placeholder="example.org" required />
          <TextInput name="nameServer" label="Name server" placeholder="localhost" />
        </>
      )}
      {!["csv", "yaml"].includes(format.value) && (
        <TextInput name="network" label="Network" description="Leave it empty for all the hosts' addresses." />
      )}
    </Ask>
  );
}
