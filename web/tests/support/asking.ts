// A session that the test plays asks about a call, and the real hook waits for the answer.

import { type Bed, BINARY, type Session } from "./bed";
import { tool } from "./records";

export interface Asked {
  /** What the hook has printed so far. */
  decision(): unknown;
  /** Records the call's result, as the session would on any answer. */
  close(): void;
}

export function ask(bed: Bed, session: Session, name: string, input: object): Asked {
  const [call, result] = tool(name, input);
  session.append([call]);
  const waitingFor = name === "AskUserQuestion" ? "input needed" : "permission prompt";
  session.register({ status: "waiting", waitingFor, statusUpdatedAt: Date.now() });
  const request = { session_id: session.sid, cwd: bed.path("shop"), tool_name: name, tool_input: input };
  let printed = "";

  function close(): void {
    session.append([result]);
    session.register({ status: "busy", statusUpdatedAt: Date.now() });
  }

  const env = { CLAUDE_PID: String(session.process?.pid), CLAUDE_CODE_ENTRYPOINT: "cli" };
  const hook = bed.spawn(BINARY, ["hook", "run", "--state-dir", bed.path("state")], env);
  hook.stdin?.end(JSON.stringify(request));
  hook.stdout?.on("data", (text) => {
    printed += text;
    close();
  });
  return { decision: () => printed && JSON.parse(printed).hookSpecificOutput.decision, close };
}
