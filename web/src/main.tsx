import "./ui/theme.css";
import "./ui/controls.css";
import "./shell/attention";
import "./shell/viewport";
import { render } from "preact";
import { App } from "./shell/App";
import { signInFromLink } from "./shell/token";

signInFromLink();
render(<App />, document.body);
