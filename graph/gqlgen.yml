# Resolvers are written by hand, one file for each schema file. Types are bound to Go
# in the schema, with @goModel; a type without it gets a struct in generated/model.
schema:
  - "*.graphqls"
exec:
  layout: follow-schema
  dir: generated
  package: generated
model:
  filename: generated/model/model.go
  package: model
omit_gqlgen_version_in_file_notice: true
omit_getters: true
omit_root_models: true
skip_mod_tidy: true
skip_validation: true
models:
  ID:
    model: [github.com/99designs/gqlgen/graphql.ID]
  Int:
    model:
      - github.com/99designs/gqlgen/graphql.Int
      - github.com/99designs/gqlgen/graphql.Int64
      - github.com/99designs/gqlgen/graphql.Uint64
