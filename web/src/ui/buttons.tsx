import { Check, Copy, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

const CONFIRMATION_MS = 1500;

interface Pressable {
  onClick?(): unknown;
  disabled?: boolean;
  /** Looks and reads as disabled, but keeps the focus. Its handler has to check for itself. */
  "aria-disabled"?: boolean;
  "aria-pressed"?: boolean;
}

interface ButtonProps extends Pressable {
  icon?: LucideIcon;
  tone?: "primary" | "danger" | "quiet";
  type?: "submit";
  children: ComponentChildren;
}

export function Button({ icon: Icon, tone, type, children, ...rest }: ButtonProps): VNode {
  return (
    <button type={type ?? "button"} class={`button ${tone ?? ""}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton(props: Pressable & { icon: LucideIcon; label: string }): VNode {
  const { icon: Icon, label, ...rest } = props;
  return (
    <button type="button" class="button quiet icon" aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}

export function CopyButton({ text, label, named }: { text: string; label: string; named?: boolean }): VNode {
  const [copied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    // A page served over plain HTTP to another machine has no clipboard.
    if (!navigator.clipboard) return void prompt(label, text);
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), CONFIRMATION_MS);
  }
  const [icon, name] = copied ? [Check, "Copied"] : [Copy, label];
  if (!named) return <IconButton icon={icon} label={name} onClick={copy} />;
  return (
    <Button icon={icon} onClick={copy}>
      {name}
    </Button>
  );
}

/** One line for a terminal, ready to copy. */
export function Command({ text, label }: { text: string; label: string }): VNode {
  return (
    <div class="command">
      <code>{text}</code>
      <CopyButton text={text} label={label} />
    </div>
  );
}
