import { Button, Input } from "@mantine/core";
import { useState } from "react";
import { listOf, type Path, textOf, valueAt } from "./document";
import classes from "./Fields.module.css";
import { useField, useForm } from "./form";
import { Choice, type InputProps, Pairs, Secret, Tags, Text, Tick } from "./inputs";
import { type FieldSchema, labelOf, narrow } from "./schema";

/** The fields of an object, in the order of its schema. */
export function Fields({ schema, path }: { schema: FieldSchema; path: Path }) {
  const { properties = {}, required = [], additionalProperties } = schema;
  const keys = schema["x-order"] ?? [];
  return (
    <div className={classes.fields}>
      {keys.map((key) => (
        <Field
          key={key}
          schema={properties[key] ?? {}}
          path={[...path, key]}
          label={labelOf(key)}
          required={required.includes(key)}
        />
      ))}
      {additionalProperties && <Pairs schema={additionalProperties} path={path} label="Others" except={keys} />}
    </div>
  );
}

function Field({ schema: declared, ...rest }: InputProps) {
  const { root, known } = useForm();
  const schema = narrow({ schema: declared, root, known, path: rest.path });
  const props = { ...rest, schema, required: rest.required || schema.needed };
  const { items } = schema;
  if (schema.properties) {
    if (schema["x-order"]?.length === 0) return schema.additionalProperties && <Pairs {...props} />;
    // A document's own layers mean nothing to someone who fills it in.
    return rest.path.length === 1 ? <Layer {...props} /> : <Block {...props} />;
  }
  if (items?.properties && items.type === "object") return <Items {...props} item={items} />;
  if (items) {
    const suggestions =
      schema.suggestions ?? items.enum ?? narrow({ schema: items, root, known, path: rest.path }).suggestions;
    return <Tags {...props} schema={{ ...schema, suggestions }} />;
  }
  if (schema.additionalProperties) return <Pairs {...props} />;
  if (schema.writeOnly) return <Secret {...props} />;
  if (schema.type === "boolean" && schema.default !== undefined) return <Tick {...props} />;
  return schema.enum || schema.type === "boolean" ? <Choice {...props} /> : <Text {...props} />;
}

function Layer({ schema, path }: InputProps) {
  const { own } = useField(path);
  return (
    <>
      {own && (
        <div data-wide>
          <Input.Error>{own}</Input.Error>
        </div>
      )}
      <Fields schema={schema} path={path} />
    </>
  );
}

/** A group of fields. It is folded away until it is needed, has a value, or has a problem. */
function Block({ schema, path, label, required }: InputProps) {
  const { value, own, error } = useField(path);
  const [opened, setOpened] = useState(value !== undefined);
  const needed = required || !!error || (!!schema["x-names"] && !!schema.required?.length);
  return (
    <details
      className={classes.block}
      open={opened || needed}
      onToggle={(event) => setOpened(event.currentTarget.open)}
    >
      <summary>
        <strong>{label}</strong> <span className="soft">{schema.description}</span>
      </summary>
      <fieldset aria-label={label}>
        {own && <Input.Error>{own}</Input.Error>}
        <Fields schema={schema} path={path} />
      </fieldset>
    </details>
  );
}

function Items({ schema, path, label, item }: InputProps & { item: FieldSchema }) {
  const { set } = useForm();
  const { value, own } = useField(path);
  const items = listOf(value);
  return (
    <fieldset className={classes.items} aria-label={label}>
      <p>
        <strong>{label}</strong> <span className="soft">{schema.description}</span>
      </p>
      {own && <Input.Error>{own}</Input.Error>}
      {items.map((one, index) => (
        <Item
          // biome-ignore lint/suspicious/noArrayIndexKey: an item is known by its place
          key={index}
          schema={item}
          path={[...path, index]}
          label={`${label} ${index + 1}`}
          name={textOf(valueAt(one, ["id"]))}
        />
      ))}
      <Button onClick={() => set([...path, items.length], {})}>
        Add to {label === "NICs" ? label : label.toLowerCase()}
      </Button>
    </fieldset>
  );
}

function Item({ schema, path, label, name }: InputProps & { name: string }) {
  const { set, own } = useField(path);
  return (
    <fieldset className={classes.item} aria-label={label}>
      <div className={classes.head}>
        <span className="label">{name || label}</span>
        <Button variant="subtle" h={26} px={8} aria-label={`Remove ${label}`} onClick={() => set(undefined)}>
          Remove
        </Button>
      </div>
      {own && <Input.Error>{own}</Input.Error>}
      <Fields schema={schema} path={path} />
    </fieldset>
  );
}
