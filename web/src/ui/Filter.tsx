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
  /** It takes a date, and shows its label. */
  date?: boolean;
}

/** A text filter that lives in the URL. */
export function Filter({ label, param, value = "", date }: Props) {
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
      type={date ? "date" : "search"}
      aria-label={label}
      placeholder={label}
      defaultValue={value}
      onChange={(event) => save(event.target.value)}
      leftSection={
        date ? (
          <span className="soft" aria-hidden>
            {label}
          </span>
        ) : (
          <IconSearch size={14} aria-hidden />
        )
      }
      leftSectionWidth={date ? 52 : undefined}
      autoCapitalize="off"
      spellCheck={false}
      flex={date ? "0 1 190px" : "1 1 150px"}
      maw={280}
    />
  );
}
