import { Button, CopyButton } from "@mantine/core";
import classes from "./Listing.module.css";
import { Notice } from "./Notice";

/** A file or a log, with its lines numbered. The line that is marked is at fault. */
export function Listing({ label, text, marked }: { label: string; text: string; marked?: number }) {
  const lines = text.trimEnd().split("\n");
  return (
    <figure className={classes.listing} aria-label={label}>
      {lines.map((line, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a line is known by its number
        <div key={index} className={classes.line} data-tone={index + 1 === marked ? "bad" : undefined}>
          <span className={classes.number} data-number={index + 1} aria-hidden />
          <span className={classes.sign}>{index + 1 === marked && "!"}</span>
          <span className={classes.text}>{line}</span>
        </div>
      ))}
    </figure>
  );
}

/** Copies text. Browsers give the clipboard only to HTTPS and loopback pages; elsewhere there is no button. */
export function Copy({ text }: { text: string }) {
  if (!isSecureContext) return null;
  return (
    <CopyButton value={text}>
      {({ copied, copy }) => (
        <Button variant="subtle" h={26} px={8} onClick={copy}>
          {copied ? "Copied" : "Copy"}
        </Button>
      )}
    </CopyButton>
  );
}

/** Something to type at a shell. */
export function Command({ children }: { children: string }) {
  return <code className={classes.command}>{children}</code>;
}

/** A secret that the node gives out once. */
export function Once({ what, text }: { what: string; text: string }) {
  return (
    <>
      <Notice tone="warn" title={`Copy this ${what} now: it is not shown again`} />
      <code style={{ overflowWrap: "anywhere" }}>{text}</code>
      <Copy text={text} />
    </>
  );
}
