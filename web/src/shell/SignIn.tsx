import type { Refusal } from "ccmsg-client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { submitted } from "../ui/keys";
import { Problem } from "../ui/states";
import { linkProblem, signIn } from "./token";

const REFUSALS: Record<Refusal, string> = {
  token: "The broker refused this token",
  origin: "The broker does not accept this address",
  role: "This token is for agents, not for the dashboard",
};

export function SignIn({ refusal }: { refusal?: Refusal }): VNode {
  const [token, setToken] = useState("");
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submitted(() => signIn(token.trim().replace(/^.*#token=/, "")))}>
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>{refusal ? REFUSALS[refusal] : "Sign in to ccmsg"}</h1>
        <Problem error={linkProblem.value} />
        <p class="muted">
          Run <code>ccmsg open</code> on the broker's machine, or paste the link that <code>ccmsg serve</code>{" "}
          printed.
        </p>
        <label class="field">
          Link or token
          <input
            type="password"
            autocomplete="off"
            required
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        <button type="submit" class="button primary">
          Sign in
        </button>
        {refusal === "origin" && (
          <p class="notice warn">
            <span>
              Behind a proxy or a tunnel, start it with <code>--allow-origin {location.origin}</code>.
            </span>
          </p>
        )}
      </form>
    </main>
  );
}
