// A real OpenID provider on loopback, with a certificate that a test made.
//
//   node provider.mjs FOLDER
//
// FOLDER holds tls.crt, tls.key and settings.json: {port, nodes: [URL], people: {login: {email, groups}}, quirks}.
// The people are read at each request. Each start signs with a new key. It prints its issuer once it listens.
//
// The quirks make it behave as other providers do:
//   down           paths that answer 503, read at each request
//   clientScopes   the only scopes that Holdfast's client may ask for, though discovery lists more
//   richIdToken    the ID token holds the claims, and not only the userinfo endpoint
//   noRefresh      the client gets no refresh tokens

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const read = (name) => readFileSync(join(process.argv[2], name), "utf8");
const settings = () => JSON.parse(read("settings.json"));
const quirks = () => settings().quirks ?? {};

const server = createServer({ cert: read("tls.crt"), key: read("tls.key") }).listen(settings().port, "127.0.0.1");
await once(server, "listening");
const issuer = `https://127.0.0.1:${server.address().port}`;

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const page = (body) => `<!doctype html><title>Provider</title><link rel="icon" href="data:,">${body}`;
const script = (id) => ({
  client_id: id,
  client_secret: `${id}-secret`,
  grant_types: ["client_credentials"],
  redirect_uris: [],
  response_types: [],
});

const provider = new Provider(issuer, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  clients: [
    {
      client_id: "holdfast",
      client_secret: "hidden-client-secret",
      redirect_uris: settings().nodes.map((url) => `${url}/auth/oidc/callback`),
      post_logout_redirect_uris: settings().nodes.map((url) => `${url}/sign-in`),
      grant_types: quirks().noRefresh ? ["authorization_code"] : ["authorization_code", "refresh_token"],
      scope: quirks().clientScopes,
      backchannel_logout_uri: `${settings().nodes[0]}/auth/oidc/backchannel-logout`,
      backchannel_logout_session_required: true,
    },
    script("pipeline"),
    script("stranger"),
  ],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], groups: ["groups"], profile: ["preferred_username"] },
  conformIdTokenClaims: !quirks().richIdToken,
  rotateRefreshToken: true,
  findAccount: (_, sub) => settings().people[sub] && { accountId: sub, claims: () => ({ sub, ...settings().people[sub] }) },
  extraTokenClaims: (_, token) => (token.clientId === "pipeline" ? { groups: ["on-call"] } : undefined),
  renderError: (context, { error }) => {
    context.body = page(`<h1>${error}</h1>`);
  },
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    backchannelLogout: { enabled: true },
    // The resource urn:AUDIENCE:SECONDS gives a JWT for that audience, which lasts that long.
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => {
        const [, audience, seconds] = resource.split(":");
        return { scope: "", audience, accessTokenTTL: Number(seconds), accessTokenFormat: "jwt" };
      },
    },
    rpInitiatedLogout: {
      logoutSource: (context, form) => {
        context.body = page(`${form}<button form="op.logoutForm" name="logout" value="yes">Sign out here too</button>`);
      },
    },
  },
});

// The provider leaves its sign-in page to whoever runs it. This one takes a login, and trusts it.
async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    response.end(page('<form method="post"><label>Login <input name="login"></label><button>Continue</button></form>'));
    return;
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!settings().people[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
server.on("request", (request, response) => {
  if (quirks().down?.includes(request.url)) {
    process.stdout.write(`refused ${request.url}\n`);
    return response.writeHead(503).end();
  }
  return (request.url.startsWith("/interaction/") ? interact : serve)(request, response);
});
provider.on("grant.success", (context) => process.stdout.write(`granted ${context.oidc.params.grant_type}\n`));
process.stdout.write(`issuer ${issuer}\n`);
