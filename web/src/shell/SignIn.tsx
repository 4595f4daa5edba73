import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { submitted } from "../ui/keys";
import { signIn } from "./token";

export function SignIn({ refused }: { refused: boolean }): VNode {
  const [token, setToken] = useState("");
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submitted(() => signIn(token.trim().replace(/^.*#token=/, "")))}>
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>{refused ? "The broker refused this token" : "Sign in to ccmsg"}</h1>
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
        {refused && (
          <p class="muted small">
            Behind a proxy or a tunnel, the broker also needs <code>--allow-origin {location.origin}</code>.
          </p>
        )}
      </form>
    </main>
  );
}
