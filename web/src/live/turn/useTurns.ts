import type { LiveVariant } from "ccmsg-client";
import { useState } from "preact/hooks";
import { type EditorProps, type Turn, turnsOn } from "../workspace";

/** A turn, with what this person has chosen to look at. */
export interface ShownTurn extends Turn {
  variant?: LiveVariant;
  /** The keys act on one turn only. */
  isNewest: boolean;
  choose(variant: LiveVariant): void;
  dismiss(): void;
}

const DISMISSED = "ccmsg.dismissed";

export function useTurns({ workspace, file }: EditorProps): ShownTurn[] {
  const [chosen, setChosen] = useState<Record<string, string>>({});
  const [dismissed, setDismissed] = useState(() => sessionStorage.getItem(DISMISSED)?.split(" ") ?? []);
  const turns = turnsOn(workspace.live, file.path).filter(
    ({ preview }) => !dismissed.includes(preview.preview_id),
  );
  return turns.map((turn) => {
    const { preview_id, state, variants } = turn.preview;
    const variant = variants.find(({ variant_id }) => variant_id === chosen[preview_id]) ?? variants[0];
    return {
      ...turn,
      variant: state === "ready" ? variant : undefined,
      isNewest: turn === turns.at(-1),
      choose: ({ variant_id }) => setChosen({ ...chosen, [preview_id]: variant_id }),
      dismiss() {
        sessionStorage.setItem(DISMISSED, [...dismissed, preview_id].join(" "));
        setDismissed([...dismissed, preview_id]);
      },
    };
  });
}
