// e2e/lab/drivers runs this. It has started a peer for each type, and says in LAB_PEERS how to reach them.

import { fill, group, save } from "../support/forms";
import { expect, openInLab, pageHeader, press, region, test } from "../support/test";

const peers: Record<string, Record<string, string>> = JSON.parse(process.env.LAB_PEERS ?? "{}");

test("each type of controller is registered from its form, and passes its test", async ({ page }) => {
  test.slow();
  const url = await openInLab(page, "/controllers");
  expect(Object.keys(peers)).not.toEqual([]);
  for (const [type, { Capabilities, Others, Method, ...values }] of Object.entries(peers)) {
    await test.step(type, async () => {
      await page.goto(`${url}/edit/Controller`);
      await fill(page, { ID: type, Type: { pick: type }, Site: "a", Capabilities: [Capabilities] });
      if (Method) await fill(page, { Method: { pick: Method } });
      await fill(page, values);
      if (Others) await fill(group(page, "Connection"), { Others: Others.split(" ") });
      await press(page, "Test connection");
      await expect(page.getByText("It answers, and accepts the credentials")).toBeVisible();
      await save(page);
      await press(page, "Test connection");
      await expect(region(page, "Check")).toContainText("passed");
      await expect(region(page, "Check")).not.toContainText("failed");
      await expect(pageHeader(page)).toContainText("ready");
    });
  }
});
