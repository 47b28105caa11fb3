import { Button, Divider, Stack, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { post } from "~/api/request";
import { returnAddress, takeFarewell } from "~/api/sign-in-page";
import { Logo } from "~/shell/Logo";
import { sentence } from "~/text/words";
import { Command } from "~/ui/Listing";
import { ErrorNotice, Notice } from "~/ui/Notice";
import classes from "./SignInPage.module.css";

interface Methods {
  oidc: boolean;
  /** Why the last sign-in by a link or at the provider failed. */
  notice: string;
}

export function SignInPage() {
  const { next } = useSearch({ from: "/sign-in" });
  const [withToken, setWithToken] = useState(false);
  const [farewell] = useState(takeFarewell);
  const methods = useQuery<Methods>({
    queryKey: ["sign-in methods"],
    queryFn: async () => (await fetch("/auth/methods")).json(),
  }).data;
  const signIn = useMutation({
    mutationFn: (form: FormData) => post(withToken ? "/auth/token" : "/auth/password", Object.fromEntries(form)),
    onSuccess: () => location.replace(returnAddress(next, location.origin)),
  });
  const required = { required: true, withAsterisk: false };

  return (
    <main className={classes.page}>
      <title>Sign in · Holdfast</title>
      <Logo />
      <form
        className={classes.card}
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(new FormData(event.currentTarget));
        }}
      >
        <Stack>
          <h1>Sign in</h1>
          {farewell && signIn.isIdle && <Notice tone="good" title={farewell} />}
          {methods?.notice && signIn.isIdle && <Notice tone="warn" title={sentence(methods.notice)} />}
          {methods?.oidc && (
            <>
              <Button
                component="a"
                href={`/auth/oidc/start?${new URLSearchParams({ next: next ?? "/" })}`}
                variant="filled"
                h={36}
              >
                Continue with single sign-on
              </Button>
              <Divider label={<span className="soft">or with a local account</span>} />
            </>
          )}
          {withToken ? (
            <TextInput
              key="token"
              label="Token"
              name="token"
              type="password"
              autoComplete="off"
              autoFocus
              {...required}
            />
          ) : (
            <>
              <TextInput
                label="Name"
                name="username"
                autoComplete="username"
                autoCapitalize="off"
                autoFocus={!methods?.oidc}
                {...required}
              />
              <TextInput
                label="Password"
                name="password"
                type="password"
                autoComplete="current-password"
                {...required}
              />
            </>
          )}
          <ErrorNotice error={signIn.error} />
          <Button
            type="submit"
            variant={methods?.oidc ? "default" : "filled"}
            h={36}
            loading={signIn.isPending || signIn.isSuccess}
          >
            Sign in
          </Button>
          <Button
            variant="subtle"
            onClick={() => {
              setWithToken(!withToken);
              signIn.reset();
            }}
          >
            {withToken ? "Use a name and a password" : "Use a token"}
          </Button>
        </Stack>
      </form>
      <p className="soft">
        The first token is in <Command>admin.token</Command> in the node's data folder. Or run{" "}
        <Command>holdfast console</Command> for a link that signs you in.
      </p>
    </main>
  );
}
