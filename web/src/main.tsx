import "./ui/theme.css";
import "./ui/controls.css";
import "./shell/attention";
import "./shell/viewport";
import { render } from "preact";
import { startAlerts } from "./alerts/way";
import { App } from "./shell/App";
import { signInFromLink } from "./shell/token";

signInFromLink();
startAlerts();
render(<App />, document.body);
