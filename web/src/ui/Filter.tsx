import { TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { IconSearch } from "@tabler/icons-react";
import { useNavigate } from "@tanstack/react-router";
import { useEffect, useRef } from "react";

interface Props {
  label: string;
  /** The search parameter that holds the text. */
  param: string;
  value: string | undefined;
}

/** A text filter that lives in the URL. */
export function Filter({ label, param, value = "" }: Props) {
  const navigate = useNavigate();
  const input = useRef<HTMLInputElement>(null);
  const save = useDebouncedCallback((text: string) => {
    const search = (old: object) => ({ ...old, after: undefined, [param]: text.trim() || undefined });
    void navigate({ to: ".", search, replace: true, resetScroll: false });
  }, 200);

  // The URL leads, except while someone is typing.
  useEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = value;
  }, [value]);

  return (
    <TextInput
      ref={input}
      type="search"
      aria-label={label}
      placeholder={label}
      defaultValue={value}
      onChange={(event) => save(event.target.value)}
      leftSection={<IconSearch size={14} aria-hidden />}
      autoCapitalize="off"
      spellCheck={false}
      flex="0 1 280px"
    />
  );
}
