import { element, messageOf } from "../view/dom.js";
import { brand } from "./sidebar.js";

/** Asks for the token until `signIn` accepts one. */
export function loginForm(signIn: (token: string) => Promise<void>): HTMLFormElement {
  const token = element("input", { type: "password", required: true, autofocus: true });
  const problem = element("p", { className: "problem", role: "alert" });
  const onsubmit = (event: Event) => {
    event.preventDefault();
    problem.textContent = "";
    signIn(token.value.trim()).catch((error) => {
      problem.textContent = messageOf(error);
      token.select();
    });
  };
  const help = [
    "It is the one that the server was given, or else the text of ",
    element("code", {}, "server.token"),
    " in its store.",
  ];
  return element(
    "form",
    { className: "login", onsubmit },
    brand(),
    element("label", {}, "Token", token),
    problem,
    element("button", { className: "primary" }, "Sign in"),
    element("p", {}, ...help),
  );
}
