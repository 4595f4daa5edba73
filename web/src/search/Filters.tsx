// The search's filters. They live in the address, so a search can be bookmarked.

import type { VNode } from "preact";
import { broker, type Routing } from "../broker/broker";
import { useLoad } from "../broker/hooks";
import type { SessionSearchArgs } from "../protocol/types";
import { type Params, route, setParams } from "../shell/route";
import { Button } from "../ui/buttons";
import { MachineFilter } from "../ui/Machine";

const DAY_MS = 86_400_000;
const SPEAKERS = { "": "Said by anyone", user: "Said by you", agent: "Said by Claude" };
const AGES = { "": "Any time", 1: "Past day", 7: "Past week", 30: "Past month" };

export function searchArgs(params: Params): SessionSearchArgs & Routing {
  return {
    query: params.q,
    regex: Boolean(params.regex),
    case_sensitive: Boolean(params.case),
    target_user: params.by !== "agent",
    target_agent: params.by !== "user",
    cwd: params.cwd,
    title: params.title,
    sid: params.sid,
    config_dirs: params.home ? [params.home] : undefined,
    modified_within_ms: Number(params.days) * DAY_MS || undefined,
    to_instance: params.on,
  };
}

export function Filters(): VNode {
  const { on } = route.value.params;
  const homes =
    useLoad(() => broker.call("instance_ping", { to_instance: on }), [on]).value?.config_dirs ?? [];
  const homeChoices = Object.fromEntries([["", "All config homes"], ...homes.map((home) => [home, home])]);
  return (
    <div class="filters">
      <Toggle name="case" label="Match case" />
      <Toggle name="regex" label="Regex" />
      <Choice name="by" label="Speaker" choices={SPEAKERS} />
      <Choice name="days" label="Last written" choices={AGES} />
      {homes.length > 1 && <Choice name="home" label="Config home" choices={homeChoices} />}
      <MachineFilter />
      <Words name="cwd" label="Folder" />
      <Words name="title" label="Title" />
      <Words name="sid" label="Session id" />
    </div>
  );
}

interface Filter {
  name: string;
  label: string;
}

function Toggle({ name, label }: Filter): VNode {
  const on = Boolean(route.value.params[name]);
  return (
    <Button aria-pressed={on} onClick={() => setParams({ [name]: on ? undefined : "1" })}>
      {label}
    </Button>
  );
}

function Choice({ name, label, choices }: Filter & { choices: Record<string, string> }): VNode {
  return (
    <select
      aria-label={label}
      value={route.value.params[name] ?? ""}
      onChange={(event) => setParams({ [name]: event.currentTarget.value })}
    >
      {[...new Set(["", ...Object.keys(choices)])].map((value) => (
        <option key={value} value={value}>
          {choices[value]}
        </option>
      ))}
    </select>
  );
}

function Words({ name, label }: Filter): VNode {
  return (
    <input
      aria-label={label}
      placeholder={label}
      value={route.value.params[name] ?? ""}
      onInput={(event) => setParams({ [name]: event.currentTarget.value })}
    />
  );
}
