// Every address of the console.

import { createRootRoute, createRoute, createRouter, lazyRouteComponent, useParams } from "@tanstack/react-router";
import type { ComponentType } from "react";
import { type Scope, scopes, Within } from "./api/session";
import { AccessPage, accessViews } from "./pages/access/AccessPage";
import { ActivityPage, activityViews } from "./pages/activity/ActivityPage";
import { ApplyPage } from "./pages/apply/ApplyPage";
import { ApprovalPage } from "./pages/approvals/ApprovalPage";
import { ApprovalsPage, approvalViews } from "./pages/approvals/ApprovalsPage";
import { ClusterPage } from "./pages/cluster/ClusterPage";
import { ControlPlanePage, controlPlaneViews } from "./pages/control-plane/ControlPlanePage";
import { ControllerPage } from "./pages/controllers/ControllerPage";
import { ControllersPage } from "./pages/controllers/ControllersPage";
import { editViews } from "./pages/edit/views";
import { HostPage, hostViews } from "./pages/hosts/HostPage";
import { HostsPage, hostsViews } from "./pages/hosts/HostsPage";
import { ImportPage } from "./pages/hosts/ImportPage";
import { ReviewPage } from "./pages/hosts/ReviewPage";
import { OverviewPage } from "./pages/overview/OverviewPage";
import { PlanPage, planViews } from "./pages/plans/PlanPage";
import { PlansPage } from "./pages/plans/PlansPage";
import { ProtectPage } from "./pages/plans/ProtectPage";
import { RolloutPage, RolloutsPage } from "./pages/rollouts/RolloutPages";
import { SignInPage } from "./pages/sign-in/SignInPage";
import { SubnetPage, subnetViews } from "./pages/subnets/SubnetPage";
import { SubnetsPage } from "./pages/subnets/SubnetsPage";
import { parseSearch, stringifySearch, texts, views } from "./search";
import { Loading, NotFound, PageFailed, ShellFailed } from "./shell/fallbacks";
import { Shell } from "./shell/Shell";

const root = createRootRoute();
const shell = createRoute({ getParentRoute: () => root, id: "console", component: Shell, errorComponent: ShellFailed });
const page = { getParentRoute: () => shell };

const signIn = createRoute({
  getParentRoute: () => root,
  path: "/sign-in",
  component: SignInPage,
  validateSearch: texts("next"),
});

/** Gives a page's actions their scope. The page's address may say what that is. */
function within(scopeOf: (params: { id?: string; namespace?: string }) => Scope, Page: ComponentType) {
  return function ScopedPage() {
    const params: { id?: string; namespace?: string } = useParams({ strict: false });
    return (
      <Within value={scopeOf(params)}>
        <Page />
      </Within>
    );
  };
}

const anyNamespace = () => scopes.anyNamespace;
const itsNamespace = ({ namespace = "" }) => scopes.namespace(namespace);

const pages = [
  createRoute({ ...page, path: "/", component: OverviewPage }),
  createRoute({ ...page, path: "/approvals", component: ApprovalsPage, validateSearch: views(approvalViews, "after") }),
  createRoute({ ...page, path: "/approvals/$id", component: ApprovalPage }),
  createRoute({
    ...page,
    path: "/activity",
    component: ActivityPage,
    validateSearch: views(activityViews, "actor", "object", "text", "from", "to", "after", "record"),
  }),
  createRoute({ ...page, path: "/apply", component: within(() => scopes.anything, ApplyPage) }),
  createRoute({ ...page, path: "/plans", component: PlansPage }),
  createRoute({
    ...page,
    path: "/plans/$id",
    component: within(({ id = "" }) => scopes.plan(id), PlanPage),
    validateSearch: views(planViews),
  }),
  createRoute({ ...page, path: "/protect", component: ProtectPage }),
  createRoute({ ...page, path: "/controllers", component: ControllersPage }),
  createRoute({ ...page, path: "/controllers/$id", component: ControllerPage }),
  createRoute({
    ...page,
    path: "/hosts",
    component: within(anyNamespace, HostsPage),
    validateSearch: views(hostsViews, "text", "labels", "after"),
  }),
  createRoute({ ...page, path: "/hosts/review", component: ReviewPage }),
  createRoute({
    ...page,
    path: "/hosts/$namespace/$name",
    component: within(itsNamespace, HostPage),
    validateSearch: views(hostViews),
  }),
  createRoute({ ...page, path: "/subnets", component: within(anyNamespace, SubnetsPage) }),
  createRoute({
    ...page,
    path: "/subnets/$namespace/$name",
    component: within(itsNamespace, SubnetPage),
    validateSearch: views(subnetViews, "after"),
  }),
  createRoute({
    ...page,
    path: "/control-plane",
    component: within(() => scopes.controlPlane, ControlPlanePage),
    validateSearch: views(controlPlaneViews, "node"),
  }),
  createRoute({ ...page, path: "/hosts/import", component: within(anyNamespace, ImportPage) }),
  createRoute({ ...page, path: "/rollouts", component: RolloutsPage }),
  createRoute({ ...page, path: "/rollouts/$id", component: RolloutPage, validateSearch: texts("after") }),
  createRoute({ ...page, path: "/cluster", component: ClusterPage }),
  createRoute({ ...page, path: "/access", component: AccessPage, validateSearch: views(accessViews) }),
  createRoute({
    ...page,
    path: "/edit/$kind",
    component: lazyRouteComponent(() => import("./pages/edit/EditPage")),
    validateSearch: views(editViews, "namespace", "name", "node"),
  }),
  createRoute({ ...page, path: "$", component: NotFound }),
] as const;

export const router = createRouter({
  routeTree: root.addChildren([signIn, shell.addChildren(pages)]),
  parseSearch,
  stringifySearch,
  scrollRestoration: true,
  defaultPendingComponent: Loading,
  defaultErrorComponent: PageFailed,
  // Nothing that was typed or ticked for one object may be there for the next.
  defaultRemountDeps: ({ params }) => params,
});

declare module "@tanstack/react-router" {
  interface Register {
    router: typeof router;
  }
}
