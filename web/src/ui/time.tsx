import { signal, useComputed } from "@preact/signals";
import type { VNode } from "preact";
import { duration } from "./format";

const now = signal(Date.now());
setInterval(() => {
  if (!document.hidden) now.value = Date.now();
}, 1000);

const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** The time since `at`, kept current. */
export function Since({ at, suffix = "" }: { at: number; suffix?: string }): VNode {
  return <Elapsed key={at} at={at} suffix={suffix} />;
}

function Elapsed({ at, suffix }: { at: number; suffix: string }): VNode {
  const text = useComputed(() => duration(now.value - at) + suffix);
  return <time title={format(full, at)}>{text}</time>;
}

export function Ago({ at }: { at: number }): VNode {
  return <Since at={at} suffix=" ago" />;
}

export function Clock({ at }: { at: number }): VNode {
  const today = new Date(at).toDateString() === new Date().toDateString();
  return <time title={format(full, at)}>{format(today ? hour : day, at)}</time>;
}

/** A record can hold any number, and formatting throws on one that is no date. */
function format(style: Intl.DateTimeFormat, at: number): string {
  return Number.isNaN(new Date(at).getTime()) ? "" : style.format(at);
}
