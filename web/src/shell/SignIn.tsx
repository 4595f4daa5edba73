import type { Refusal } from "ccmsg-client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { submitted } from "../ui/keys";
import { Loading, Problem } from "../ui/states";
import { isRedeeming, linkProblem, signIn } from "./token";

const LONGEST_TYPED = 12;

const REFUSALS: Record<Refusal, string> = {
  token: "The broker refused this token",
  origin: "The broker does not accept this address",
  role: "This token is for agents, not for the dashboard",
};

export function SignIn({ refusal }: { refusal?: Refusal }): VNode {
  const [text, setText] = useState("");
  if (isRedeeming.value) return <Loading what="Signing in" />;
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submitted(() => signIn(text))}>
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>{refusal ? REFUSALS[refusal] : "Sign in to ccmsg"}</h1>
        <Problem error={linkProblem.value} />
        <p class="muted">
          On the broker's machine, run <code>ccmsg open</code>. For a phone, run <code>ccmsg pair</code>{" "}
          there, and scan or type its code.
        </p>
        <label class="field">
          Link, code or token
          <input
            // A code is typed, and has to be seen. What is longer is pasted, and may be a token.
            {...(text.length > LONGEST_TYPED ? { type: "password" } : { type: "text" })}
            spellcheck={false}
            autocomplete="off"
            required
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </label>
        <button type="submit" class="button primary">
          Sign in
        </button>
        {refusal === "origin" && (
          <p class="notice warn">
            <span>
              Behind a proxy or a tunnel, start it with{" "}
              <code>--public-url {new URL("./", location.href).href}</code>.
            </span>
          </p>
        )}
      </form>
    </main>
  );
}
