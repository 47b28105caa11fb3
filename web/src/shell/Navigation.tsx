import {
  IconBox,
  IconFileCode,
  IconHistory,
  IconInbox,
  IconKey,
  IconLayoutDashboard,
  IconPlug,
  IconServer,
  IconSitemap,
  IconStairs,
  IconSwitchHorizontal,
  IconTopologyRing,
} from "@tabler/icons-react";
import { Link } from "@tanstack/react-router";
import { graphql } from "~/api/graphql";
import { useLive } from "~/api/hooks";
import classes from "./Navigation.module.css";

const groups = [
  {
    title: "",
    pages: [
      { to: "/", title: "Overview", Icon: IconLayoutDashboard },
      { to: "/approvals", title: "Approvals", Icon: IconInbox },
      { to: "/activity", title: "Activity", Icon: IconHistory },
      { to: "/apply", title: "Apply", Icon: IconFileCode },
    ],
  },
  {
    title: "Failover",
    pages: [
      { to: "/plans", title: "Plans", Icon: IconSwitchHorizontal },
      { to: "/controllers", title: "Controllers", Icon: IconPlug },
    ],
  },
  {
    title: "Network",
    pages: [
      { to: "/hosts", title: "Hosts", Icon: IconServer },
      { to: "/subnets", title: "Subnets", Icon: IconSitemap },
      { to: "/rollouts", title: "Rollouts", Icon: IconStairs },
    ],
  },
  { title: "Edge", pages: [{ to: "/control-plane", title: "Control plane", Icon: IconBox }] },
  {
    title: "Holdfast",
    pages: [
      { to: "/cluster", title: "Cluster", Icon: IconTopologyRing },
      { to: "/access", title: "Access", Icon: IconKey },
    ],
  },
] as const;

const WaitingQuery = graphql(`
  query Waiting {
    approvals(states: [PENDING], first: 1) { totalCount }
  }
`);

export function Navigation({ onChoice }: { onChoice?: () => void }) {
  const waiting = useLive(WaitingQuery, {}, ["APPROVALS"]).approvals.totalCount;
  return (
    <nav className={classes.navigation} aria-label="Main">
      {groups.map((group) => (
        <div key={group.title}>
          {group.title && <p className="label">{group.title}</p>}
          {group.pages.map(({ to, title, Icon }) => (
            <Link key={to} to={to} onClick={onChoice}>
              <Icon size={16} stroke={1.6} aria-hidden />
              {title}
              {to === "/approvals" && waiting > 0 && <span className={classes.count}> {waiting}</span>}
            </Link>
          ))}
        </div>
      ))}
    </nav>
  );
}
