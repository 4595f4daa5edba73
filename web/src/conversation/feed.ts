// A window onto a conversation as signals, with what the person has done to it.

import { signal } from "@preact/signals";
import { ConversationWindow, type Source, type View } from "ccmsg-client";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { broker } from "../broker/broker";

/** The entry at the top of the screen, and how far below that edge it begins. */
export interface Place {
  key: string;
  top: number;
}

export class Feed {
  readonly window: ConversationWindow;
  readonly view = signal<View | undefined>(undefined);
  readonly error = signal<Error | undefined>(undefined);
  readonly wasReplaced = signal(false);
  /** Whether the person is at the end, so that old entries may give way to new ones. */
  readonly following = signal(true);
  /** The folds that the person opened or closed, by entry. */
  readonly folds = new Map<string, boolean>();
  place?: Place;

  constructor(source: Source, at?: number) {
    this.#forgetPlace(at);
    this.window = new ConversationWindow(broker, source, {
      at,
      isFollowing: () => this.following.peek(),
      changed: (view) => {
        this.view.value = view;
      },
      problem: (failure) => {
        this.error.value = failure;
      },
      replaced: (earlier) => {
        this.wasReplaced.value = earlier.size > 0;
        this.folds.clear();
        this.#forgetPlace(undefined);
      },
    });
  }

  /** To an offset, or else to the end. */
  jump(offset?: number): void {
    this.#forgetPlace(offset);
    this.window.jump(offset);
  }

  toEnd(): void {
    const view = this.view.peek();
    if (view && view.end >= view.size) this.following.value = true;
    else this.jump();
  }

  #forgetPlace(openingAt: number | undefined): void {
    this.place = undefined;
    this.following.value = openingAt === undefined;
  }
}

export const FeedContext = createContext<Feed | undefined>(undefined);

/** The feed of the conversation that a component is drawn in. */
export function useFeed(): Feed {
  const feed = useContext(FeedContext);
  if (!feed) throw new Error("An entry was drawn outside a conversation.");
  return feed;
}
