import { Button, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { post } from "~/api/request";
import { returnAddress } from "~/api/sign-in-page";
import { Logo } from "~/shell/Logo";
import { Command } from "~/ui/Listing";
import { ErrorNotice, Notice } from "~/ui/Notice";
import classes from "./SignInPage.module.css";

export function SignInPage() {
  const { error, next } = useSearch({ from: "/sign-in" });
  const [token, setToken] = useState("");
  const signIn = useMutation({
    mutationFn: () => post("/auth/token", { token: token.trim() }),
    onSuccess: () => location.replace(returnAddress(next, location.origin)),
  });
  return (
    <main className={classes.page}>
      <title>Sign in · Holdfast</title>
      <Logo />
      <form
        className={classes.card}
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate();
        }}
      >
        <Stack>
          <h1>Sign in</h1>
          {error === "link" && signIn.isIdle && (
            <Notice tone="warn" title="That link has expired or was used before">
              Each link works once. Get a new one, or use a token.
            </Notice>
          )}
          <TextInput
            label="Token"
            type="password"
            autoComplete="current-password"
            value={token}
            onChange={(event) => setToken(event.target.value)}
            required
            withAsterisk={false}
            autoFocus
          />
          <ErrorNotice error={signIn.error} />
          <Button type="submit" variant="filled" h={36} loading={signIn.isPending || signIn.isSuccess}>
            Sign in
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
