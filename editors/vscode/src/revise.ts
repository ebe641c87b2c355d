import * as vscode from "vscode";
import {
  ExecuteCommandRequest,
  type LanguageClient,
  type Position,
  type Range,
  type TextEdit,
} from "vscode-languageclient/node";
import type { Preview } from "./preview";

/** Where one of the server's commands is to work. */
export interface Target {
  uri: string;
  range: Range;
  version?: number;
  cursors?: Position[];
  diagnostics?: Range[];
}

interface Result {
  alternatives?: TextEdit[][];
  preferred?: boolean;
  reasons?: string[][];
}

export function activeTarget(client: LanguageClient, command: string): Target | undefined {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return undefined;
  const convert = client.code2ProtocolConverter;
  const cursors = editor.selections.filter((each) => each.isEmpty).map((each) => each.active);
  const several = command === "mezzo.fill" && cursors.length > 1;
  return {
    uri: convert.asUri(editor.document.uri),
    range: convert.asRange(editor.selection),
    version: editor.document.version,
    cursors: several ? cursors.map((cursor) => convert.asPosition(cursor)) : [],
    diagnostics: vscode.languages
      .getDiagnostics(editor.document.uri)
      .filter((each) => each.severity <= vscode.DiagnosticSeverity.Warning)
      .map((each) => convert.asRange(each.range)),
  };
}

/** Run a command of the server's, and apply what the user accepts as one edit. */
export async function revise(
  client: LanguageClient,
  preview: Preview,
  command: string,
  target: Target,
): Promise<void> {
  const document = vscode.workspace.textDocuments.find(
    (each) => client.code2ProtocolConverter.asUri(each.uri) === target.uri,
  );
  const options = command === "mezzo.rewrite" ? await rewriteOptions() : {};
  if (!document || !options) return;
  const { version } = document;
  const params = { command, arguments: [{ ...target, ...options, preview: true }] };
  // The server has told the user of any failure, and a cancel needs no word.
  const result: Result | undefined = await client
    .sendRequest(ExecuteCommandRequest.type, params)
    .catch(() => undefined);
  if (!result?.alternatives) return;

  const convert = client.protocol2CodeConverter;
  const alternatives = result.alternatives.map((all) => all.map((e) => convert.asTextEdit(e)));
  const verdict = result.preferred ? "" : " (not sure)";
  const title = `Mezzo: ${command.replace("mezzo.", "")}${verdict}`;
  const edits = await preview.choose(document, alternatives, result.reasons ?? [], title);
  if (!edits) return;
  const edit = new vscode.WorkspaceEdit();
  edit.set(document.uri, edits);
  const current = !document.isClosed && document.version === version;
  if (!current || !(await vscode.workspace.applyEdit(edit))) {
    void vscode.window.showWarningMessage("Mezzo: the document changed, so nothing was applied.");
  }
}

async function rewriteOptions(): Promise<object | undefined> {
  const instruction = await vscode.window.showInputBox({
    title: "Mezzo: rewrite",
    placeHolder: "What to change, such as: use enumerate. Or just Enter.",
    validateInput: (text) => (text.length > 500 ? "Use at most 500 characters." : undefined),
  });
  const set = Number(vscode.workspace.getConfiguration("mezzo").get("rewriteStrength"));
  const strength = set > 0 && set < 1 ? set : 1;
  return instruction === undefined ? undefined : { instruction, strength };
}
