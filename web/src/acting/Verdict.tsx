import type { VNode } from "preact";
import { Button } from "../ui/buttons";
import { clearSent, draft, setDraft } from "../ui/drafts";
import type { ControlProps } from "./NeedCard";
import { TextBox } from "./TextBox";

const WORDS = {
  call: {
    allow: "Allow",
    deny: "Deny",
    denyWithReason: "Deny and say why",
    field: "Or say what to do instead",
  },
  plan: { allow: "Approve", deny: "Reject", denyWithReason: "Send back", field: "Or say what to change" },
};

/** Yes or no to a call or a plan. */
export function Verdict({ isPlan, draftKey, isReady, onAnswer }: ControlProps & { isPlan: boolean }): VNode {
  const words = isPlan ? WORDS.plan : WORDS.call;
  const typed = draft(draftKey);
  const reason = typed.trim() || undefined;
  const deny = (): void => onAnswer({ decision: "deny", reason }, () => clearSent(draftKey, typed));
  return (
    <>
      <TextBox
        label={words.field}
        value={typed}
        onInput={(text) => setDraft(draftKey, text)}
        onEnter={reason ? deny : undefined}
      />
      <div class="actions">
        {/* An approval carries no words, so it is not on offer while there are some. */}
        <Button
          tone={reason ? undefined : "primary"}
          disabled={reason !== undefined}
          aria-disabled={!isReady}
          onClick={() => onAnswer({ decision: "allow" })}
        >
          {words.allow}
        </Button>
        <Button tone={reason ? "primary" : undefined} aria-disabled={!isReady} onClick={deny}>
          {reason ? words.denyWithReason : words.deny}
        </Button>
      </div>
    </>
  );
}
