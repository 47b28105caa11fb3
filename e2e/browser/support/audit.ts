import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";

/** Checks what is on screen: all of axe's rules in the light, contrast in the dark, and that it fits a phone. */
export async function audit(page: Page) {
  const violations = async (axe: AxeBuilder) => {
    const found = await axe.setLegacyMode().analyze();
    return found.violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`),
    );
  };
  const showIn = async (colorScheme: "light" | "dark") => {
    await page.emulateMedia({ colorScheme });
    await expect(page.locator("html")).toHaveCSS("color-scheme", colorScheme);
  };
  // With SCREENSHOTS set to a folder, it also keeps a picture of each.
  const keep = async (size: string) => {
    const name = `${new URL(page.url()).pathname.replaceAll("/", "_")}-${Date.now() % 1e6}-${size}.png`;
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}`, fullPage: true });
  };
  const wide = page.viewportSize();
  await expect(page.locator("h1")).toBeVisible();
  await page.evaluate(() => scrollTo(0, 0));
  await keep("wide");
  expect.soft(await violations(new AxeBuilder({ page })), `${page.url()}, light`).toEqual([]);

  await showIn("dark");
  await page.setViewportSize({ width: 360, height: 800 });
  await keep("narrow");
  const rules = ["color-contrast", "link-in-text-block", "button-name", "scrollable-region-focusable"];
  expect.soft(await violations(new AxeBuilder({ page }).withRules(rules)), `${page.url()}, dark phone`).toEqual([]);
  expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), `${page.url()}, width`).toBe(360);

  await showIn("light");
  await page.setViewportSize(wide);
}
