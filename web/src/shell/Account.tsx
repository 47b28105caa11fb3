import { ActionIcon, Group, Tooltip, useMantineColorScheme } from "@mantine/core";
import { IconCircleHalf2, IconLogout, IconMoon, IconSun } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { hasCode } from "~/api/failure";
import { post } from "~/api/request";
import { targetsOf, useSession } from "~/api/session";
import { leaveFor } from "~/api/sign-in-page";
import { list, words } from "~/text/words";
import { ErrorNotice } from "~/ui/Notice";
import classes from "./Navigation.module.css";

const themes = {
  auto: { title: "as the system", Icon: IconCircleHalf2, next: "light" },
  light: { title: "light", Icon: IconSun, next: "dark" },
  dark: { title: "dark", Icon: IconMoon, next: "auto" },
} as const;

/** Who is signed in and to which node, the theme, and the way out. */
export function Account() {
  const { me, nodes } = useSession();
  const { colorScheme, setColorScheme } = useMantineColorScheme();
  const leave = useMutation({ mutationFn: signOut });
  const node = nodes.find(({ self }) => self);
  const own = targetsOf(me.operates);
  const theme = themes[colorScheme];
  return (
    <div className={classes.account}>
      <ErrorNotice error={leave.error} />
      <Group gap={2} wrap="nowrap">
        <p style={{ flex: 1 }}>
          <strong>{me.name}</strong> {me.name !== words(me.role) && <span className="soft">{words(me.role)}</span>}
          {own.length > 0 && <span className="soft">, and operator of {list(own)}</span>}
          <br />
          <span className="soft">{node && `${node.name}, site ${node.site}`}</span>
        </p>
        <IconButton label={`Theme: ${theme.title}`} Icon={theme.Icon} onClick={() => setColorScheme(theme.next)} />
        <IconButton label="Sign out" Icon={IconLogout} onClick={() => leave.mutate()} />
      </Group>
    </div>
  );
}

function IconButton({ label, Icon, onClick }: { label: string; Icon: typeof IconSun; onClick: () => void }) {
  return (
    <Tooltip label={label}>
      <ActionIcon variant="subtle" aria-label={label} onClick={onClick}>
        <Icon size={16} stroke={1.6} aria-hidden />
      </ActionIcon>
    </Tooltip>
  );
}

/** The node may name a page of the identity provider's, which signs out there too. */
async function signOut() {
  let next: string | undefined;
  try {
    next = (await post<{ next: string } | undefined>("/auth/sign-out", {}))?.next;
  } catch (error) {
    if (!hasCode(error, "UNAUTHORIZED")) throw error;
  }
  leaveFor(next ?? "/sign-in");
}
