import { expect, type Locator, type Page } from "@playwright/test";

export const group = (within: Page | Locator, name: string) => within.getByRole("group", { name, exact: true });
export const field = (within: Page | Locator, label: string) =>
  within.getByLabel(new RegExp(`^${label}( \\*)?$`)).filter({ visible: true });

/** A list of values is typed one by one, and a value in braces is picked. */
export async function fill(within: Page | Locator, values: Record<string, string | string[] | { pick: string }>) {
  for (const [label, value] of Object.entries(values)) {
    const input = field(within, label).first();
    if (typeof value === "string") await input.fill(value);
    else if ("pick" in value) await input.selectOption(value.pick);
    else for (const one of value) await input.fill(one).then(() => input.press("Enter"));
    await input.blur();
  }
}

export async function save(page: Page) {
  await page.getByRole("button", { name: "Preview" }).click();
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page).not.toHaveURL(/edit/);
}

export const unfold = (page: Page, name: string) =>
  page.locator("summary", { hasText: new RegExp(`^${name} `) }).click();
