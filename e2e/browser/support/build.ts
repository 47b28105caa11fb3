import { execFileSync } from "node:child_process";
import { binary, repository } from "./holdfast";

/** Builds the binary under test, with web/dist as it stands. */
export default function build() {
  const env = { ...process.env, CGO_ENABLED: "0" };
  execFileSync("go", ["build", "-o", binary, "./cmd/holdfast"], { cwd: repository, env, stdio: "inherit" });
}
