import { Eye, EyeOff } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import { useLoad } from "../../broker/hooks";
import { IconButton } from "../../ui/buttons";
import { Dialog } from "../../ui/Dialog";
import { Loading, Problem } from "../../ui/states";
import type { ActionProps } from "./Actions";

export function Environment({ session, onClose }: ActionProps): VNode {
  const [filter, setFilter] = useState("");
  const { value, error } = useLoad(() => broker.call("session_env_read", session.target), []);
  const variables = Object.entries(value?.env ?? {}).filter(([name]) =>
    name.toLowerCase().includes(filter.toLowerCase()),
  );
  return (
    <Dialog wide title="Environment" onClose={onClose}>
      <input
        type="search"
        aria-label="Filter by name"
        placeholder="Filter by name"
        value={filter}
        onInput={(event) => setFilter(event.currentTarget.value)}
      />
      <Problem error={error} />
      {!value && !error && <Loading what="Reading the environment" />}
      {value && (
        <p class="muted small">As process {value.pid} started. Values that look secret are masked.</p>
      )}
      <dl class="environment">
        {variables.map(([name, text]) => (
          <Variable key={name} name={name} text={text} secret={value?.secret?.includes(name) ?? false} />
        ))}
      </dl>
    </Dialog>
  );
}

function Variable({ name, text, secret }: { name: string; text: string; secret: boolean }): VNode {
  const [revealed, setRevealed] = useState(false);
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        <span class="grow plain">{secret && !revealed ? "••••••••" : text}</span>
        {secret && (
          <IconButton
            icon={revealed ? EyeOff : Eye}
            label={`${revealed ? "Hide" : "Reveal"} ${name}`}
            onClick={() => setRevealed(!revealed)}
          />
        )}
      </dd>
    </div>
  );
}
