import { Keyboard, Layers, Moon, PenLine, Search, Sun, SunMoon } from "lucide-preact";
import type { VNode } from "preact";
import { AlertsButton } from "../alerts/AlertsButton";
import { mayFollow } from "../broker/allowed";
import { DevicesButton, SignOutButton } from "../devices/buttons";
import { needy } from "../sessions/roster";
import { IconButton } from "../ui/buttons";
import { theme } from "./preferences";
import { route } from "./route";
import { showShortcuts } from "./Shortcuts";

const PLACES = [
  { name: "Sessions", href: "#/", views: ["", "session"], Icon: Layers },
  { name: "Search", href: "#/search", views: ["search"], Icon: Search },
  { name: "Live", href: "#/live", views: ["live"], Icon: PenLine },
];

export function TopBar(): VNode {
  return (
    <header class="top-bar">
      <a class="brand" href="#/" aria-label="ccmsg">
        <img src="icon.svg" alt="" width={22} height={22} />
        <span class="wide-only">ccmsg</span>
      </a>
      <nav aria-label="Main">
        {PLACES.filter(({ href }) => href !== "#/live" || mayFollow("live")).map(
          ({ name, href, views, Icon }) => (
            <a
              key={name}
              href={href}
              title={name}
              aria-current={views.includes(route.value.view) ? "page" : undefined}
            >
              <Icon />
              <span class="name">{name}</span>
              {href === "#/" && needy.value.length > 0 && (
                <span class="count urgent" title="Sessions that need you">
                  {needy.value.length}
                </span>
              )}
            </a>
          ),
        )}
      </nav>
      <AlertsButton />
      <DevicesButton />
      <span class="theme">
        <ThemeButton />
      </span>
      <span class="wide-only">
        <IconButton icon={Keyboard} label="Keyboard shortcuts" onClick={showShortcuts} />
      </span>
      <SignOutButton />
    </header>
  );
}

function ThemeButton(): VNode {
  const [icon, next] =
    theme.value === "light" ? [Sun, "dark"] : theme.value === "dark" ? [Moon, "system"] : [SunMoon, "light"];
  function advance(): void {
    theme.value = next;
  }
  return <IconButton icon={icon} label={`Theme: ${theme.value}`} onClick={advance} />;
}
