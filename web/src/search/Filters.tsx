// The search's filters. Each is a parameter of the address.

import type { VNode } from "preact";
import { route, setParams } from "../shell/route";
import { Button } from "../ui/buttons";
import { MachineFilter } from "../ui/Machine";
import { PLACES } from "./args";

const SPEAKERS = { "": "Said by anyone", user: "Said by you", agent: "Said by Claude" };
const AGES = { "": "Any time", 1: "Past day", 7: "Past week", 30: "Past month" };

export function Filters({ homes }: { homes: string[] }): VNode {
  const homeChoices = Object.fromEntries([["", "All config homes"], ...homes.map((home) => [home, home])]);
  return (
    <div class="filters">
      <Choice name="in" label="Where to look" choices={PLACES} />
      <Toggle name="case" label="Match case" />
      <Toggle name="regex" label="Regex" />
      <Choice name="by" label="Speaker" choices={SPEAKERS} />
      <Choice name="days" label="Last active" choices={AGES} />
      {homes.length > 1 && <Choice name="home" label="Config home" choices={homeChoices} />}
      <MachineFilter />
      <div class="words">
        <Words name="cwd" label="Folder" />
        <Words name="used" label="File read or changed" />
        <Words name="title" label="Title" />
        <Words name="sid" label="Session id" />
      </div>
    </div>
  );
}

interface Filter {
  name: string;
  label: string;
}

export function Toggle({ name, label }: Filter): VNode {
  const on = Boolean(route.value.params[name]);
  return (
    <Button aria-pressed={on} onClick={() => setParams({ [name]: on ? undefined : "1" })}>
      {label}
    </Button>
  );
}

export function Choice({ name, label, choices }: Filter & { choices: Record<string, string> }): VNode {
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
