# Every field, each with the variable that it sets. A value that starts with "hidden" is a secret.
apiVersion: edgelet.iofog.org/v1
kind: ControlPlane
metadata:
  name: foo # CONTROLLER_NAME
  namespace: bar # CONTROLLER_NAMESPACE
spec:
  controller:
    image: controller:1
    registry: 1
    port: 9000 # API_PORT
    publicUrl: https://api.example.com # CONTROLLER_PUBLIC_URL
    trustProxy: true # TRUST_PROXY
  console:
    port: 9001 # CONSOLE_PORT
    url: https://console.example.com # CONSOLE_URL
  auth:
    mode: external # AUTH_MODE
    insecureAllowHttp: true # AUTH_INSECURE_ALLOW_HTTP
    insecureAllowBootstrapLog: true # AUTH_INSECURE_ALLOW_BOOTSTRAP_LOG
    bootstrap:
      username: admin # OIDC_BOOTSTRAP_ADMIN_USERNAME
      password: hidden-Bootstrap-1 # OIDC_BOOTSTRAP_ADMIN_PASSWORD
    issuerUrl: https://issuer.example.com # OIDC_ISSUER_URL
    issuerCa: hiddenIssuer # OIDC_ISSUER_TLS_BASE64_CA
    client:
      id: controller # OIDC_CLIENT_ID
      secret: hidden-client # OIDC_CLIENT_SECRET
    consoleClient: console # OIDC_CONSOLE_CLIENT_ID
    consoleClientEnabled: true # AUTH_CONSOLE_CLIENT_ENABLED
    rateLimit:
      enabled: true # AUTH_RATE_LIMIT_ENABLED
      maxRequestsPerWindow: 1 # AUTH_RATE_LIMIT_MAX_REQUESTS
      windowMs: 2 # AUTH_RATE_LIMIT_WINDOW_MS
    sessionStore:
      type: database # AUTH_SESSION_STORE_TYPE
      ttlMs: 3 # AUTH_SESSION_STORE_TTL_MS
      secret: hidden-session # AUTH_SESSION_SECRET
    tokenTtl:
      accessTokenTtlSeconds: 4 # AUTH_ACCESS_TOKEN_TTL_SECONDS
      refreshTokenTtlSeconds: 5 # AUTH_REFRESH_TOKEN_TTL_SECONDS
    oidcTtl:
      interactionTtlSeconds: 6 # AUTH_OIDC_INTERACTION_TTL_SECONDS
      grantTtlSeconds: 7 # AUTH_OIDC_GRANT_TTL_SECONDS
      sessionTtlSeconds: 8 # AUTH_OIDC_SESSION_TTL_SECONDS
      idTokenTtlSeconds: 9 # AUTH_OIDC_ID_TOKEN_TTL_SECONDS
  database:
    provider: postgres # DB_PROVIDER
    user: iofog # DB_USERNAME
    host: db.example.com # DB_HOST
    port: 5432 # DB_PORT
    password: hidden-database # DB_PASSWORD
    databaseName: fog # DB_NAME
    ssl: true # DB_USE_SSL
    ca: hidden-authority # DB_SSL_CA
  events:
    auditEnabled: true # EVENT_AUDIT_ENABLED
    retentionDays: 0 # EVENT_RETENTION_DAYS
    cleanupInterval: 86400 # EVENT_CLEANUP_INTERVAL
    captureIpAddress: true # EVENT_CAPTURE_IP_ADDRESS
  systemMicroservices:
    router:
      amd64: router:amd64 # ROUTER_IMAGE_1
      arm64: router:arm64 # ROUTER_IMAGE_2
      riscv64: router:riscv64 # ROUTER_IMAGE_3
      arm: router:arm # ROUTER_IMAGE_4
    nats:
      amd64: nats:amd64 # NATS_IMAGE_1
      arm64: nats:arm64 # NATS_IMAGE_2
      riscv64: nats:riscv64 # NATS_IMAGE_3
      arm: nats:arm # NATS_IMAGE_4
  nats:
    enabled: true # NATS_ENABLED
  logLevel: debug # LOG_LEVEL
  tls:
    base64:
      cert: hiddenCert00 # TLS_BASE64_CERT
      key: hiddenKey000 # TLS_BASE64_KEY
      ca: hiddenChain0 # TLS_BASE64_INTERMEDIATE_CERT
  vault:
    enabled: true # VAULT_ENABLED
    provider: hashicorp # VAULT_PROVIDER
    basePath: fog/$namespace # VAULT_BASE_PATH
    hashicorp:
      address: https://vault.example.com # VAULT_HASHICORP_ADDRESS
      token: hidden-token # VAULT_HASHICORP_TOKEN
      mount: kv # VAULT_HASHICORP_MOUNT
    aws:
      region: eu-west-1 # VAULT_AWS_REGION
      accessKeyId: hidden-aws-id # VAULT_AWS_ACCESS_KEY_ID
      accessKey: hidden-aws-key # VAULT_AWS_ACCESS_KEY
    azure:
      url: https://azure.example.com # VAULT_AZURE_URL
      tenantId: 010 # VAULT_AZURE_TENANT_ID
      clientId: 1.10 # VAULT_AZURE_CLIENT_ID
      clientSecret: hidden-azure # VAULT_AZURE_CLIENT_SECRET
    google:
      projectId: project # VAULT_GOOGLE_PROJECT_ID
      credentials: hidden-google # VAULT_GOOGLE_CREDENTIALS
