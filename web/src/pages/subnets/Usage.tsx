import classes from "./Usage.module.css";

/** An IPv6 range holds more than is worth spelling out. */
export function amount(addresses: number): string {
  return addresses < 2 ** 32 ? addresses.toLocaleString("en") : `about 2^${Math.round(Math.log2(addresses))}`;
}

/** How much of a subnet is given out. */
export function Usage({ allocated, capacity }: { allocated: number; capacity: number }) {
  const share = capacity > 0 ? Math.min(1, allocated / capacity) : 1;
  return (
    <span className={classes.usage} data-tone={share === 1 ? "bad" : share >= 0.9 ? "warn" : "good"}>
      <span className={classes.bar} aria-hidden>
        <span style={{ width: `${share * 100}%`, minWidth: allocated > 0 ? 2 : 0 }} />
      </span>
      {amount(allocated)} of {amount(capacity)}
    </span>
  );
}
