import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const repository = fileURLToPath(new URL("../../..", import.meta.url));
export const binary = join(repository, "bin", "holdfast");

export function example(name: string): string {
  return readFileSync(join(repository, "examples", name), "utf8");
}

export async function freeAddress(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

/** A real node in a folder of its own, and the command line of a user who holds its admin token. */
export class Holdfast {
  url = "";
  token = "";
  signInLink = "";
  /** What the process wrote to standard error. */
  log = "";
  /** All that it announced when it started. */
  announced: Record<string, string> = {};

  #folder = mkdtempSync(join(tmpdir(), "holdfast-"));
  #process?: ChildProcess;

  /** Starts an empty node. After stop, it starts the same node at the same address. */
  async serve(...flags: string[]) {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    await this.#start([
      "serve",
      "--data-dir",
      join(this.#folder, "data"),
      "--listen",
      listen,
      "--node",
      "node-1",
      "--site",
      "a",
      ...flags,
    ]);
    this.token = readFileSync(this.announced.adminTokenFile, "utf8").trim();
  }

  /** Starts a node that joins the cluster of another, at a site that is named as it is. */
  async join(other: Holdfast, name: string, invite: string) {
    const file = join(this.#folder, "invite");
    writeFileSync(file, invite);
    const flags = ["--node", name, "--site", name, "--cluster-listen", await freeAddress(), "--join-file", file];
    await this.#start(["serve", "--data-dir", join(this.#folder, "data"), "--listen", "127.0.0.1:0", ...flags]);
    this.token = other.token;
  }

  async demo() {
    await this.#start(["demo", "--listen", "127.0.0.1:0"]);
    this.token = this.announced.token;
  }

  /** Runs a command, and returns what it printed. It throws unless the command succeeds. */
  async run(args: string[], input = ""): Promise<string> {
    const env = { ...this.#environment(), HOLDFAST_URL: this.url, HOLDFAST_TOKEN: this.token };
    const running = promisify(execFile)(binary, args, { cwd: repository, env });
    running.child.stdin?.end(input || undefined);
    return (await running).stdout;
  }

  async json(...args: string[]) {
    return JSON.parse(await this.run([...args, "-o", "json"]));
  }

  apply(manifest: string, ...flags: string[]) {
    return this.run(["apply", "-f", "-", ...flags], manifest);
  }

  /** A frozen node, like one behind a cut cable, closes no connection and says nothing. */
  async whileFrozen(observe: () => Promise<void>) {
    this.#process?.kill("SIGSTOP");
    try {
      await observe();
    } finally {
      this.#process?.kill("SIGCONT");
    }
  }

  async stop() {
    const child = this.#process;
    if (child?.kill("SIGTERM")) await once(child, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async #start(args: string[]) {
    const child = spawn(binary, [...args, "-o", "json"], { env: this.#environment() });
    this.#process = child;
    child.stderr.on("data", (text) => {
      this.log += text;
    });
    this.announced = await new Promise((resolve, reject) => {
      let output = "";
      child.stdout.on("data", (text) => {
        output += text;
        if (output.endsWith("}\n")) resolve(JSON.parse(output));
      });
      child.on("error", reject);
      child.on("close", () => reject(new Error(`holdfast ${args[0]} ended:\n${this.log}`)));
    });
    this.url = this.announced.url;
    this.signInLink = this.announced.signInLink;
  }

  // Nothing of the developer's leaks in: no saved login, and no Docker engine.
  #environment() {
    const folder = this.#folder;
    return { PATH: process.env.PATH, HOME: folder, TMPDIR: folder, DOCKER_HOST: `unix://${folder}/absent.sock` };
  }
}
