import { Autocomplete, Checkbox, CloseButton, NativeSelect, TagsInput, Textarea, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ClipboardEvent, useEffect, useEffectEvent, useState } from "react";
import { graphql } from "~/api/graphql";
import { request } from "~/api/request";
import { listOf, type Path, textOf, type Value, valueAt } from "./document";
import { useField, useForm } from "./form";
import type { FieldSchema } from "./schema";

export interface InputProps {
  schema: FieldSchema;
  path: Path;
  label: string;
  required?: boolean;
}

/** The explanation goes below, so that the boxes of a row line up. */
const inputWrapperOrder: ("label" | "input" | "error" | "description")[] = ["label", "input", "error", "description"];

function useInput({ schema, path, label, required }: InputProps) {
  const { value, set, error, readOnly } = useField(path);
  const placeholder = schema.default === undefined ? undefined : `Default: ${schema.default}`;
  const common = { label, error, readOnly, inputWrapperOrder, description: schema.description, withAsterisk: required };
  return { value, set, common, placeholder };
}

const ResourcesQuery = graphql(`query Resources($id: ID!) { controllerResources(id: $id) { id } }`);

export function Text(props: InputProps) {
  const { value, set, common, placeholder } = useInput(props);
  const { discoverAt = "", suggestions } = props.schema;
  // Not every controller can list things, and then the field is plain text.
  const discovered = useQuery({
    queryKey: ["resources", discoverAt],
    queryFn: () => request(ResourcesQuery, { id: discoverAt }).catch(() => null),
    enabled: !!discoverAt,
  }).data?.controllerResources;
  const box = { ...common, placeholder, value: textOf(value), spellCheck: false, autoCapitalize: "off" };
  if (props.schema["x-lines"]) {
    return (
      <div data-wide>
        <Textarea
          {...box}
          autosize
          minRows={3}
          wrap="off"
          classNames={{ input: "mono" }}
          onChange={({ target }) => set(target.value || undefined)}
        />
      </div>
    );
  }
  if (!suggestions && !discoverAt)
    return <TextInput {...box} onChange={({ target }) => set(target.value || undefined)} />;
  const data = [...new Set(discovered?.map(({ id }) => id) ?? suggestions)];
  return <Autocomplete {...box} data={data} limit={50} onChange={(text) => set(text || undefined)} />;
}

export function Choice(props: InputProps) {
  const { value, set, common, placeholder } = useInput(props);
  const chosen = textOf(value);
  const { needed, enum: offered } = props.schema;
  const only = needed && offered?.length === 1 ? offered[0] : undefined;
  const choose = useEffectEvent((choice: string) => choice === chosen || set(choice));
  useEffect(() => {
    if (only) choose(only);
  }, [only]);
  const choices = [...new Set([...(props.schema.enum ?? ["true", "false"]), chosen])].filter(Boolean);
  const none = { value: "", label: placeholder ?? (props.required ? "Choose…" : "Not set") };
  return (
    <NativeSelect
      {...common}
      data={[none, ...choices]}
      value={chosen}
      onChange={({ target }) => set(target.value || undefined)}
    />
  );
}

export function Tick({ schema, path, label }: InputProps) {
  const { value, set, error } = useField(path);
  const checked = value ? /^(true|yes|on)$/i.test(textOf(value)) : schema.default === true;
  return (
    <Checkbox
      {...{ label, checked, error }}
      description={schema.description}
      onChange={({ target }) => set(target.checked === schema.default ? undefined : `${target.checked}`)}
    />
  );
}

const mask = "***";

/** A stored secret stays as it is until something is typed, and again when that is taken out. */
export function Secret(props: InputProps) {
  const { value, set, common } = useInput(props);
  const { storedRoot } = useForm();
  const [kept, setKept] = useState(value !== undefined && valueAt(storedRoot, props.path) === mask);
  const remove = () => {
    setKept(false);
    set(undefined);
  };
  // A password box drops line breaks, which a PEM needs. So such a text is held whole, and not shown in the box.
  const lines = textOf(value).trim().split("\n").length;
  const held = value === mask ? "Set" : lines > 1 && `${lines} lines`;
  function keepLines(event: ClipboardEvent) {
    const pasted = event.clipboardData.getData("text").replaceAll("\r\n", "\n");
    if (!pasted.trim().includes("\n")) return;
    event.preventDefault();
    set(pasted);
  }
  return (
    <TextInput
      {...common}
      type="password"
      autoComplete="new-password"
      placeholder={held ? `${held}. Type to replace it` : undefined}
      value={held ? "" : textOf(value)}
      onPaste={keepLines}
      onChange={({ target }) => set(target.value || (kept ? mask : undefined))}
      rightSection={
        held && <CloseButton aria-label={`Remove the stored ${props.label.toLowerCase()}`} onClick={remove} />
      }
    />
  );
}

/** A list of texts. An item that has more to it than an id keeps that. */
export function Tags(props: InputProps) {
  const { value, set, common } = useInput(props);
  const items = listOf(value);
  const nameOf = (item: Value) => textOf(valueAt(item, ["id"]) ?? item);
  const change = (names: string[]) => names.map((name) => items.find((item) => nameOf(item) === name) ?? name);
  return (
    <TagsInput
      {...common}
      placeholder="Type one, then Enter"
      data={props.schema.suggestions}
      value={items.map(nameOf)}
      onChange={(names) => set(names.length > 0 ? change(names) : undefined)}
    />
  );
}

/** The keys of an object, each as key=value. */
export function Pairs({ except = [], ...props }: InputProps & { except?: readonly string[] }) {
  const { set } = useForm();
  const { value, common } = useInput(props);
  const entries = Object.entries(typeof value === "object" ? value : {}).filter(([key]) => !except.includes(key));
  const before = entries.map(([key, held]) => `${key}=${textOf(held)}`);
  function change(after: string[]) {
    for (const [index, [key]] of entries.entries()) {
      if (!after.includes(before[index] ?? "")) set([...props.path, key], undefined);
    }
    for (const pair of after.filter((pair) => !before.includes(pair))) {
      const [key = "", ...rest] = pair.split("=");
      set([...props.path, key.trim()], rest.join("=").trim());
    }
  }
  return (
    <TagsInput {...common} placeholder="Type key=value, then Enter" splitChars={[]} value={before} onChange={change} />
  );
}
