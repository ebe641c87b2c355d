import * as vscode from "vscode";

const SHARED = [
  "enabled",
  "manualOnly",
  "useProject",
  "nextEdits",
  "effort",
  "languages",
  "exclude",
];
const OWN = ["model", "adapter", "device", "precision", "idleMinutes"];

const configuration = () => vscode.workspace.getConfiguration("mezzo");

/** A value from the user's own settings, whatever a workspace says. */
export function own<T>(name: string): T | undefined {
  return configuration().inspect<T>(name)?.globalValue;
}

function shared<T>(name: string): T | undefined {
  return configuration().inspect<T>(name)?.workspaceValue;
}

/**
 * The workspace's values go apart from the user's, as the server lets them only add protection.
 * Only what is set is sent, so that defaults here do not hide the user's config.toml.
 */
export function serverSettings(): Record<string, unknown> {
  return {
    ...Object.fromEntries([...SHARED, ...OWN].map((name) => [name, own(name)])),
    workspace: Object.fromEntries(SHARED.map((name) => [name, shared(name)])),
  };
}

export async function toggle(): Promise<void> {
  await flip<boolean>(
    "enabled",
    (value) => value !== false,
    (_, on) => on,
  );
}

export async function toggleLanguage(): Promise<void> {
  const language = vscode.window.activeTextEditor?.document.languageId;
  if (!language) return;
  await flip<Record<string, boolean>>(
    "languages",
    (table) => table?.[language] ?? table?.["*"] ?? true,
    (table, on) => ({ ...table, [language]: on }),
  );
}

/** Turn a switch on wherever it is off. If it is on, turn it off, in the workspace if set there. */
async function flip<T>(
  name: string,
  isOn: (value: T | undefined) => boolean,
  turn: (value: T | undefined, on: boolean) => T,
): Promise<void> {
  const user = { value: own<T>(name), global: true };
  const workspace = { value: shared<T>(name), global: false };
  const off = [user, workspace].filter(({ value }) => !isOn(value));
  const on = off.length > 0;
  for (const { value, global } of on ? off : [workspace.value === undefined ? user : workspace]) {
    await configuration().update(name, turn(value, on), global);
  }
}
