import "./live.css";
import type { VNode } from "preact";
import { perInstance } from "../broker/mesh";
import { route } from "../shell/route";
import { Loading } from "../ui/states";
import { WorkspaceList } from "./WorkspaceList";
import { WorkspacePage } from "./WorkspacePage";

const lists = perInstance("live_workspaces");

export function LivePage(): VNode {
  const { subject, params } = route.value;
  if (!lists.value) return <Loading what="Loading workspaces" />;
  const workspaces = [...lists.value].flatMap(([instance, list]) =>
    list.workspaces.map((it) => ({ ...it, instance })),
  );
  if (!subject) return <WorkspaceList workspaces={workspaces} />;
  const listed = workspaces.find(
    ({ name, instance }) => name === subject && (!params.on || instance === params.on),
  );
  return <WorkspacePage name={subject} listed={listed} />;
}
