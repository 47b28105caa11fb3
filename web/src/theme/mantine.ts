// Points Mantine's controls at the colours in tokens.css.

import {
  Button,
  Checkbox,
  type CSSVariablesResolver,
  createTheme,
  Input,
  Modal,
  Tooltip,
  type VariantColorResolverResult,
} from "@mantine/core";
import classes from "./mantine.module.css";

function variant(background: string, hover: string, color: string, border = "transparent"): VariantColorResolverResult {
  return { background, hover, color, border: `1px solid ${border}` };
}

const plain = variant("var(--surface)", "var(--raised)", "var(--text)", "var(--line-strong)");

const variants: Record<string, VariantColorResolverResult> = {
  filled: variant("var(--accent)", "var(--accent-hover)", "var(--on-solid)"),
  subtle: variant("transparent", "var(--raised)", "var(--text-soft)"),
  caution: variant("var(--surface)", "var(--bad-wash)", "var(--bad)", "var(--line-strong)"),
  danger: variant("var(--bad)", "var(--bad-hover)", "var(--on-solid)"),
};

export const theme = createTheme({
  fontFamily: "var(--sans)",
  fontFamilyMonospace: "var(--mono)",
  defaultRadius: "sm",
  respectReducedMotion: true,
  cursorType: "pointer",
  variantColorResolver: ({ variant }) => variants[variant] ?? plain,
  components: {
    Button: Button.extend({
      defaultProps: { variant: "default", h: 32, px: 12 },
      classNames: { root: classes.button },
    }),
    Checkbox: Checkbox.extend({ defaultProps: { color: "var(--accent)", iconColor: "var(--on-solid)" } }),
    Input: Input.extend({ classNames: { input: classes.input } }),
    Modal: Modal.extend({
      defaultProps: { size: 520, padding: 20, closeButtonProps: { "aria-label": "Close" } },
      classNames: { content: classes.floating, title: classes.dialogTitle },
    }),
    // As <header>, each would be a second banner to a screen reader.
    ModalHeader: { defaultProps: { component: "div" } },
    DrawerHeader: { defaultProps: { component: "div" } },
    Tooltip: Tooltip.extend({
      defaultProps: { multiline: true, maw: 300, events: { hover: true, focus: true, touch: true } },
    }),
  },
});

const colours = {
  "--mantine-color-body": "var(--surface)",
  "--mantine-color-text": "var(--text)",
  "--mantine-color-dimmed": "var(--text-soft)",
  "--mantine-color-placeholder": "var(--text-soft)",
  "--mantine-color-error": "var(--bad)",
  "--mantine-color-default-border": "var(--line-strong)",
  "--mantine-primary-color-filled": "var(--accent)",
};

export const mantineVariables: CSSVariablesResolver = () => ({ variables: {}, light: colours, dark: colours });
