import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { type Holdfast, repository } from "./holdfast";

const people = {
  first: { email: "first@example.com", groups: ["on-call"] },
  second: { email: "second@example.com", groups: ["staff", "on-call"] },
  outsider: { email: "outsider@example.com", groups: ["staff"] },
};

/** Starts an OpenID provider with a certificate of its own, and restarts the node to use it. It returns the way to stop it. */
export async function useProvider(node: Holdfast): Promise<() => Promise<void>> {
  const folder = mkdtempSync(join(tmpdir(), "provider-"));
  const certificate = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=provider";
  execFileSync("openssl", [...certificate.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], {
    cwd: folder,
    stdio: "ignore",
  });
  writeFileSync(join(folder, "settings.json"), JSON.stringify({ port: 0, nodes: [node.url], people }));
  writeFileSync(join(folder, "secret"), "hidden-client-secret\n");
  const provider = spawn(process.execPath, [join(repository, "e2e/harness/provider.mjs"), folder]);
  const issuer = await new Promise<string>((resolve, reject) => {
    provider.stdout.on("data", (text) => {
      const announced = /^issuer (.+)$/m.exec(text);
      if (announced) resolve(announced[1]);
    });
    provider.on("close", () => reject(new Error("the provider ended")));
  });
  await node.stop();
  await node.serve(
    `--oidc-issuer=${issuer}`,
    `--oidc-ca=${join(folder, "tls.crt")}`,
    "--oidc-client-id=holdfast",
    `--oidc-client-secret-file=${join(folder, "secret")}`,
    "--oidc-operators=on-call",
  );
  return async () => {
    if (provider.kill()) await once(provider, "exit");
    rmSync(folder, { recursive: true, force: true });
  };
}

/** From Holdfast's sign-in page, signs in at the provider. */
export async function signInAs(page: Page, login: keyof typeof people) {
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await page.getByLabel("Login").fill(login);
  await page.getByRole("button", { name: "Continue" }).click();
}
