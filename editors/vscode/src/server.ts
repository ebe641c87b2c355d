import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  LanguageClient,
  type LanguageClientOptions,
  RevealOutputChannelOn,
  State,
  type StaticFeature,
} from "vscode-languageclient/node";
import { findProgram, offerInstall } from "./install";
import type { Preview } from "./preview";
import { activeTarget, revise, type Target } from "./revise";
import { serverSettings } from "./settings";
import type { Status, StatusItem } from "./status";

const SCHEMES = ["file", "untitled", "vscode-notebook-cell"];

const SUGGEST = {
  title: "Suggest what follows",
  command: "editor.action.inlineSuggest.trigger",
  arguments: [{ explicit: false }],
};

/** Ask the server to say when its status changes. */
const STATUS_FEATURE: StaticFeature = {
  fillClientCapabilities(capabilities) {
    capabilities.experimental = { mezzoStatus: true };
  },
  initialize() {},
  clear() {},
  getState: () => ({ kind: "static" }),
};

/** The language server's life, and its status. */
export class Server {
  private client: LanguageClient | undefined;
  private state: Status["state"] = "idle";

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly status: StatusItem,
    private readonly preview: Preview,
  ) {}

  get connected(): LanguageClient | undefined {
    return this.client?.isRunning() ? this.client : undefined;
  }

  async restart(): Promise<void> {
    await this.stop();
    const command = findProgram(this.context);
    if (!command) {
      this.status.set({ state: "error", detail: "no server; run Mezzo: Install the Server" });
      void offerInstall();
      return;
    }
    const server = { command, args: ["lsp"], options: { cwd: homedir() } };
    const client = new LanguageClient("mezzo", "Mezzo", server, this.clientOptions());
    this.client = client;
    client.registerFeature(STATUS_FEATURE);
    client.onNotification("mezzo/statusChanged", () => this.refreshStatus());
    client.onDidChangeState(() => this.refreshStatus());
    // The library reports a failure to start, and the status follows the client's state.
    await client.start().catch(() => undefined);
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch(() => undefined);
  }

  async sendSettings(): Promise<void> {
    if (!this.client?.isRunning()) return;
    const settings = { mezzo: serverSettings() };
    await this.client.sendNotification(DidChangeConfigurationNotification.type, { settings });
  }

  /** Run one of the server's commands where a code action says, or else on the selection. */
  async revise(command: string, given?: Target): Promise<void> {
    if (!this.client?.isRunning()) return this.status.showMenu();
    const target = given ?? activeTarget(this.client, command);
    if (target) await revise(this.client, this.preview, command, target);
  }

  async refreshStatus(): Promise<void> {
    if (!this.client) return;
    const status = await this.currentStatus(this.client);
    // A short load is over before its status is fetched, so "loading" may never be seen.
    const loaded = status.state === "ready" && !["ready", "off"].includes(this.state);
    this.state = status.state;
    this.status.set(status);
    // What was typed while the model loaded got no answer.
    if (loaded && vscode.window.activeTextEditor?.document.isDirty) {
      await vscode.commands.executeCommand(SUGGEST.command, ...SUGGEST.arguments);
    }
  }

  private async currentStatus(client: LanguageClient): Promise<Status> {
    const stopped: Status = {
      state: "error",
      detail: "the server stopped; see its log, then run Mezzo: Restart the Server",
    };
    if (client.state === State.Starting) return { state: "loading", detail: "starting the server" };
    if (client.state !== State.Running) return stopped;
    const document = vscode.window.activeTextEditor?.document;
    if (document && !SCHEMES.includes(document.uri.scheme)) {
      return { state: "off", detail: "off in this editor: it holds no file" };
    }
    if (!vscode.workspace.getConfiguration("editor", document).get("inlineSuggest.enabled")) {
      return { state: "off", detail: "off: the setting editor.inlineSuggest.enabled is false" };
    }
    const uri = document ? client.code2ProtocolConverter.asUri(document.uri) : "";
    return client.sendRequest<Status>("mezzo/status", { uri }).catch(() => stopped);
  }

  private clientOptions(): LanguageClientOptions {
    return {
      documentSelector: SCHEMES.map((scheme) => ({ scheme })),
      outputChannel: this.status.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      // serverSettings takes the model and the device from the user's own settings alone.
      initializationOptions: { trustWorkspace: true },
      middleware: {
        workspace: { configuration: () => [serverSettings()] },
        executeCommand: (command, [target]) => this.revise(command, target),
        provideInlineCompletionItems: async (document, position, context, token, next) => {
          const result = await next(document, position, context, token);
          for (const item of (Array.isArray(result) ? result : result?.items) ?? []) {
            item.command = SUGGEST;
          }
          return result;
        },
      },
    };
  }
}
