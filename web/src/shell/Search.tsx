import { Combobox, Kbd, Modal, TextInput, UnstyledButton, useCombobox } from "@mantine/core";
import { useDebouncedValue, useDisclosure, useHotkeys } from "@mantine/hooks";
import { IconSearch } from "@tabler/icons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { type KeyboardEvent, useEffect, useEffectEvent, useState } from "react";
import { graphql } from "~/api/graphql";
import { request } from "~/api/request";
import { fullName, shortName } from "~/text/words";
import { formOf, kinds, pageOf } from "~/ui/kinds";
import { ErrorNotice } from "~/ui/Notice";
import classes from "./Search.module.css";

const SearchQuery = graphql(`query Search($text: String!) { search(text: $text) { kind namespace name detail } }`);

/** The one search box. */
export function Search() {
  const [opened, { open, close }] = useDisclosure();
  useHotkeys([["/", open]]);
  useHotkeys([["mod+K", open]], [], true);
  return (
    <>
      <UnstyledButton className={classes.opener} onClick={open} aria-label="Search" aria-keyshortcuts="/ Control+K">
        <IconSearch size={16} stroke={1.6} aria-hidden />
        <span>Search</span>
        <Kbd size="xs" aria-hidden>
          /
        </Kbd>
      </UnstyledButton>
      <Modal opened={opened} onClose={close} title="Search" returnFocus={false}>
        <Results close={close} />
      </Modal>
    </>
  );
}

const withoutPage = ["L2Template", "SubnetPool", "IPaddr"];

function Results({ close }: { close: () => void }) {
  const [typed, setTyped] = useState("");
  const [text] = useDebouncedValue(typed.trim(), 120);
  const navigate = useNavigate();
  const combobox = useCombobox({ opened: true });
  const { data, error, isPlaceholderData } = useQuery({
    queryKey: ["search", text],
    queryFn: () => request(SearchQuery, { text }),
    enabled: !!text,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const matches = (text && data?.search) || [];
  const { selectFirstOption } = combobox;
  useEffect(() => void (data && selectFirstOption()), [data, selectFirstOption]);
  // Enter may come before the answer for what has been typed. It then waits for that.
  const current = text === typed.trim() && !isPlaceholderData && !!data;
  const [entered, setEntered] = useState(false);
  const chooseFirst = useEffectEvent(() => (matches.length > 0 ? choose("0") : setEntered(false)));
  useEffect(() => void (entered && current && chooseFirst()), [entered, current]);
  function holdEnter(event: KeyboardEvent) {
    if (event.key !== "Enter" || current) return;
    event.stopPropagation();
    setEntered(!!typed.trim());
  }
  function choose(index: string) {
    const match = matches[Number(index)];
    close();
    if (match) void navigate(withoutPage.includes(match.kind) ? formOf(match) : pageOf(match));
  }
  return (
    <Combobox store={combobox} onOptionSubmit={choose}>
      <Combobox.EventsTarget>
        <TextInput
          aria-label="A name, an address or a MAC"
          placeholder="A name, an address or a MAC"
          value={typed}
          onChange={({ target }) => {
            setTyped(target.value);
            setEntered(false);
          }}
          onKeyDownCapture={holdEnter}
          data-autofocus
        />
      </Combobox.EventsTarget>
      <ErrorNotice error={error} />
      <Combobox.Options mt={8} aria-label="Matches">
        {matches.map((match, index) => (
          <Combobox.Option
            key={match.kind + fullName(match) + match.detail}
            value={`${index}`}
            className={classes.match}
          >
            <strong>{shortName(fullName(match))}</strong>{" "}
            <span>{[kinds[match.kind]?.noun, match.detail].filter(Boolean).join(", ")}</span>
          </Combobox.Option>
        ))}
      </Combobox.Options>
      {text && data?.search.length === 0 && <p className="soft">Nothing matches.</p>}
    </Combobox>
  );
}
