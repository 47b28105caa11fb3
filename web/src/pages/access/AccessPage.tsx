import { useSearch } from "@tanstack/react-router";
import { includesRole, useSession } from "~/api/session";
import { Page } from "~/ui/Page";
import { Empty, Sheet } from "~/ui/Panel";
import { Tabs } from "~/ui/Tabs";
import { Policy } from "./Policy";
import { Secrets } from "./Secrets";
import { Teams } from "./Teams";
import { Tokens } from "./Tokens";
import { ChangePassword, Users } from "./Users";

export const accessViews = {
  tokens: "Tokens",
  users: "Users",
  teams: "Teams",
  secrets: "Secrets",
  policy: "Policy and webhooks",
};

export function AccessPage() {
  const { view = "tokens" } = useSearch({ from: "/console/access" });
  const { me } = useSession();
  const View = { tokens: Tokens, users: Users, teams: Teams, secrets: Secrets, policy: Policy }[view];
  const allowed = includesRole(me.role, "ADMIN") || (view !== "users" && view !== "secrets");
  return (
    <Page
      title="Access"
      about="Who may do what, and the secrets that controllers use."
      actions={me.kind === "LOCAL" && <ChangePassword name={me.name} />}
    >
      <Tabs label="Views of access" param="view" choices={accessViews} chosen={view} />
      {allowed ? (
        <View />
      ) : (
        <Sheet>
          <Empty title="Only an admin sees these" />
        </Sheet>
      )}
    </Page>
  );
}
