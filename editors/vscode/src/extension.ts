import * as vscode from "vscode";
import { install } from "./install";
import { NextEdit } from "./nextEdit";
import { Preview } from "./preview";
import { Server } from "./server";
import { toggle, toggleLanguage } from "./settings";
import { StatusItem } from "./status";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const status = new StatusItem();
  const preview = new Preview();
  const running = new Server(context, status, preview);
  server = running;
  const nextEdit = new NextEdit(() => running.connected);
  const commands = {
    acceptNextEdit: () => nextEdit.accept(),
    dismissNextEdit: () => nextEdit.dismiss(),
    trigger: () => vscode.commands.executeCommand("editor.action.inlineSuggest.trigger"),
    rewriteSelection: () => running.revise("mezzo.rewrite"),
    repairSelection: () => running.revise("mezzo.repair"),
    fillHoles: () => running.revise("mezzo.fill"),
    toggle,
    toggleLanguage,
    showStatus: () => status.showMenu(),
    install: async () => {
      await running.stop();
      await install(context);
      await running.restart();
    },
    restart: () => running.restart(),
  };
  context.subscriptions.push(
    status,
    preview,
    nextEdit,
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`mezzo.${name}`, run),
    ),
    vscode.window.onDidChangeActiveTextEditor(() => running.refreshStatus()),
    vscode.workspace.onDidOpenTextDocument(() => running.refreshStatus()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("mezzo")) nextEdit.clear();
      if (change.affectsConfiguration("mezzo.path")) return running.restart();
      if (change.affectsConfiguration("mezzo")) return running.sendSettings();
    }),
  );
  void running.restart();
}

export function deactivate(): Promise<void> | undefined {
  return server?.stop();
}
