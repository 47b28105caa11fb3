// The node's JSON Schemas, and how the rest of a document narrows them: a controller's type decides its fields.

import { graphql, type ResultOf } from "~/api/graphql";
import { sentence, shortName } from "~/text/words";
import { listOf, type Path, textOf, type Value, valueAt } from "./document";

export interface FieldSchema {
  type?: string | string[];
  description?: string;
  const?: string;
  enum?: readonly string[];
  default?: string | number | boolean;
  properties?: Record<string, FieldSchema>;
  required?: readonly string[];
  additionalProperties?: false | FieldSchema;
  items?: FieldSchema;
  writeOnly?: boolean;
  "x-order"?: readonly string[];
  "x-names"?: string;
  "x-lines"?: boolean;
  /** Values to offer. Any other may be typed. */
  suggestions?: readonly string[];
  /** It must be chosen, so the form chooses it if there is only one choice. */
  needed?: boolean;
  /** The controller that can list them. */
  discoverAt?: string;
}

export const KnownQuery = graphql(`
  query Known {
    nodes { name site }
    plans { id }
    subnets { id }
    subnetPools { id }
    l2Templates { name }
    registries { id }
    controllers {
      id type
      capabilities {
        id roles help
        resource { name help required default choices shape }
        params { name help required default choices shape }
      }
    }
    controllerTypes {
      name help others
      connection { name help required default choices shape }
      authMethods { name secrets config { name help required default choices shape } }
      capabilities {
        id help
        resource { name help required default choices shape }
        params { name help required default choices shape }
      }
    }
  }
`);

export type Known = ResultOf<typeof KnownQuery>;
type Setting = Known["controllerTypes"][number]["connection"][number];

interface Place {
  schema: FieldSchema;
  root: Value;
  path: Path;
  known: Known;
}

const text = (root: Value, ...path: Path) => textOf(valueAt(root, path));
const sitesOf = (root: Value) => listOf(valueAt(root, ["config", "sites"])).map(textOf);
const typeOf = ({ root, known }: Place) =>
  known.controllerTypes.find(({ name }) => name === text(root, "config", "type"));

/** What the binding that a field is in has chosen so far. */
function bindingOf({ root, path, known }: Place) {
  const at = path.slice(0, -1);
  const controller = known.controllers.find(({ id }) => id === text(root, ...at, "controller"));
  const capability = text(root, ...at, "capability");
  const capabilities = known.controllerTypes.find(({ name }) => name === controller?.type)?.capabilities;
  const builtIn = capabilities?.find(({ id }) => id === capability);
  const enabled = controller?.capabilities.find(({ id }) => id === capability);
  return {
    controller,
    roles: enabled?.roles,
    // An external controller's manifest may describe any part of a capability.
    described: builtIn ?? enabled,
    takesNoResource: !!builtIn && !builtIn.resource,
    role: text(root, ...at, "role"),
  };
}

function objectOf(properties: Record<string, FieldSchema>, required: readonly string[] = []): FieldSchema {
  return { type: "object", properties, required, "x-order": Object.keys(properties) };
}

function settings(all: readonly Setting[], sites: readonly string[] = []): FieldSchema {
  const fieldOf = ({ name, help, default: fallback, choices, shape }: Setting): FieldSchema => ({
    ...(shape === "by-site" && objectOf(Object.fromEntries(sites.map((site) => [site, {}])))),
    description: help && sentence(help),
    default: fallback || undefined,
    enum: choices.length > 0 && !shape ? choices : undefined,
    "x-lines": name === "ca" || name === "host_key",
    "x-names": name === "node" ? name : undefined,
  });
  const required = all.filter((setting) => setting.required).map(({ name }) => name);
  return objectOf(Object.fromEntries(all.map((setting) => [setting.name, fieldOf(setting)])), required);
}

const lagSettings: Record<string, FieldSchema> = {
  max_lag_seconds: { description: "The loss that a failover may take without asking.", default: 0 },
  relax_after_seconds: { description: "How long writes wait for a synchronous standby that is away." },
};

const nothing = objectOf({});

const narrowings: Record<string, (place: Place) => FieldSchema> = {
  site: ({ root, known }) => ({
    suggestions: [...new Set([...sitesOf(root), ...known.nodes.map(({ site }) => site)])],
  }),
  node: ({ known }) => ({ suggestions: known.nodes.map(({ name }) => name) }),
  plan: ({ known }) => ({ suggestions: known.plans.map(({ id }) => id) }),
  subnet: ({ known }) => ({ suggestions: known.subnets.map(({ id }) => shortName(id)) }),
  pool: ({ known }) => ({ suggestions: known.subnetPools.map(({ id }) => shortName(id)) }),
  template: ({ known }) => ({ suggestions: known.l2Templates.map(({ name }) => name) }),
  registry: ({ known }) => ({ suggestions: known.registries.map(({ id }) => `${id}`) }),
  controller: ({ known }) => ({ enum: known.controllers.map(({ id }) => id) }),
  type: (place) => ({
    enum: place.known.controllerTypes.map(({ name }) => name),
    description: typeOf(place)?.help ?? place.schema.description,
  }),
  connection(place) {
    const { connection = [], others } = typeOf(place) ?? {};
    return { ...settings(connection), additionalProperties: others ? { description: sentence(others) } : false };
  },
  auth(place) {
    const methods = typeOf(place)?.authMethods ?? [];
    const method = methods.find(({ name }) => name === text(place.root, ...place.path, "method")) ?? methods[0];
    if (!method || (methods.length === 1 && method.name === "none")) return nothing;
    const reference = place.schema.properties?.credentials_ref?.description;
    const secret = { description: `${reference} It holds the ${method.secrets.join(" and the ")}.` };
    return objectOf(
      {
        method: { enum: methods.map(({ name }) => name), default: methods[0]?.name },
        ...(method.secrets.length > 0 && { credentials_ref: secret }),
        config: settings(method.config),
      },
      ["credentials_ref", "config"],
    );
  },
  capabilities: (place) => ({ suggestions: typeOf(place)?.capabilities.map(({ id }) => id) }),
  capability(place) {
    const { controller, described } = bindingOf(place);
    return {
      enum: controller?.capabilities.map(({ id }) => id) ?? [],
      description: described?.help || place.schema.description,
    };
  },
  role: (place) => ({ enum: bindingOf(place).roles ?? place.schema.enum, needed: true }),
  resource(place) {
    const { controller, described, takesNoResource } = bindingOf(place);
    if (takesNoResource) return nothing;
    const { help, choices = [], shape } = described?.resource ?? {};
    return {
      discoverAt: controller?.id,
      description: help ? sentence(help) : place.schema.description,
      enum: choices.length > 0 && !shape ? choices : undefined,
    };
  },
  params(place) {
    const { described, role } = bindingOf(place);
    const own = settings(described?.params ?? [], sitesOf(place.root));
    const properties = { ...own.properties, ...(role === "readiness" && lagSettings) };
    return { ...objectOf(properties, own.required), additionalProperties: !described?.params && {} };
  },
};

const onlyFor: Record<string, string[]> = { required: ["fence", "shield"], mode: ["shield"], stops_voters: ["fence"] };

/** Whether a field is empty, and means nothing in the role that its binding has. */
function isIdle(place: Place): boolean {
  const wanted = place.path.includes("bindings") && onlyFor[`${place.path.at(-1)}`];
  if (!wanted || valueAt(place.root, place.path) !== undefined) return false;
  const { role, roles = [] } = bindingOf(place);
  return !(role ? [role] : roles).some((one) => wanted.includes(one));
}

export function narrow(place: Place): FieldSchema {
  if (isIdle(place)) return nothing;
  return { ...place.schema, ...narrowings[place.schema["x-names"] ?? ""]?.(place) };
}

const spellings: Record<string, string> = {
  nicMACmap: "NICs",
  npTemplate: "Netplan template",
  npTemplateOverride: "Own netplan template",
  l2TemplateSelector: "Template",
  l3Layout: "Subnets",
  ifMapping: "NIC names",
  ifMappingOverride: "Own NIC order",
  autoIfMappingPrio: "NIC prefixes",
  netconfigUpdateMode: "Updates",
  subnetRef: "Subnet",
  subnetPoolRef: "Pool",
  clusterRef: "Cluster",
  credentials_ref: "Secret",
  service: "Services",
};

/** A key in words: maxRequestsPerWindow is "Max requests per window". */
export function labelOf(key: string): string {
  const words = key
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  const spelt = words.replace(/\b(api|arn|aws|ca|cidr|http|id|ip|mac|nats|oidc|ssl|tls|ttl|uri|url)\b/g, (word) =>
    word.toUpperCase(),
  );
  return spellings[key] ?? spelt.charAt(0).toUpperCase() + spelt.slice(1);
}
