// e2e/lab runs this. The stand-in Controller serves on a real engine, which also holds two faulty images.

import { audit } from "../support/audit";
import { field, fill, save } from "../support/forms";
import { button, confirmAs, expect, follow, openInLab, pageHeader, press, region, test } from "../support/test";

test("a ControlPlane is updated, rolled back, backed up, restored and deleted", async ({ page }) => {
  await openInLab(page, "/control-plane?view=log");
  const dialog = page.getByRole("dialog");
  const container = region(page, "Container");
  await expect(pageHeader(page)).toContainText("running");
  await expect(page.getByRole("figure", { name: "Log" })).toContainText("started, with the password ***");

  await test.step("an update that fails shows the log", async () => {
    await follow(page, "Edit");
    await fill(page, { Image: "lab/crash" });
    await save(page);
    await expect(page.getByRole("alert")).toContainText("not running as declared", { timeout: 60_000 });
    await expect(container).toContainText("2 declared, 1 running");
    await expect(region(page, "Log of the container that failed last")).toBeVisible();
    await expect(page.getByText(/Step . of 4/)).toBeHidden();
    await expect(page.getByRole("main")).not.toContainText("Lab-password-123");
    await audit(page);
  });

  await test.step("an update that hangs shows its stage, and a rollback ends it", async () => {
    await follow(page, "Edit");
    await fill(page, { Image: "lab/unhealthy" });
    await save(page);
    await expect(page.getByText("Step 4 of 4: waiting for the Controller to answer")).toBeVisible();
    await expect(button(page, "Restart")).toHaveAccessibleDescription("A change is under way.");
    await follow(page, "Revisions");
    await press(region(page, "Generation 1"), "Roll back");
    await expect(dialog.getByRole("deletion")).toHaveText(["image: lab/unhealthy"]);
    await field(dialog, "Reason").fill("too much noise");
    await confirmAs(page, "pot", "Roll back");
    await expect(region(page, "Generation 4")).toContainText("active");
    await expect(page.getByRole("alert")).toBeHidden();
    await expect(page.getByText(/Step . of 4/)).toBeHidden();
  });

  await test.step("a backup is downloaded and restored", async () => {
    await press(page, "Back up");
    await fill(dialog, { Passphrase: "correct horse battery", "The same again": "correct horse battery" });
    const downloading = page.waitForEvent("download");
    await press(dialog, "Download");
    const backup = await (await downloading).path();
    await expect(dialog).toBeHidden();
    await press(page, "Restore");
    await dialog.locator("input[type=file]").setInputFiles(backup);
    await fill(dialog, { Passphrase: "not the passphrase", Reason: "the data was lost" });
    await dialog.getByLabel("to confirm").fill("pot");
    await press(dialog, "Restore");
    await expect(dialog.getByRole("alert")).toContainText(/passphrase/i);
    await fill(dialog, { Passphrase: "correct horse battery" });
    await confirmAs(page, "pot", "Restore");
    await expect(region(page, "Generation 5")).toContainText(/restore by .*active/);
    await expect(page.getByText(/Step . of 4/)).toBeHidden();
  });

  await test.step("an image is removed", async () => {
    await follow(page, "Images");
    const crash = page.getByRole("row", { name: "lab/crash" });
    await press(crash, "Remove");
    await confirmAs(page, "lab/crash:latest", "Remove");
    await expect(crash).toBeHidden();
    await press(page, "Remove untagged images");
    await press(dialog, "Remove");
    await expect(dialog).toContainText("Removed 0 images");
    await press(dialog, "Done");
  });

  await press(page, "Delete");
  await field(dialog, "Reason").fill("the lab is over");
  await confirmAs(page, "pot", "Delete");
  await follow(page, "Manifest");
  await expect(page.getByText("This node runs no ControlPlane")).toBeVisible();
});
