import * as vscode from "vscode";
import type { LanguageClient, Range } from "vscode-languageclient/node";

const PAUSE_MS = 400;

interface Reply {
  edits: { text: string; range: Range; textDocument: { uri: string; version: number } }[];
}

interface Offer {
  document: vscode.TextDocument;
  version: number;
  range: vscode.Range;
  text: string;
}

/** The next edit: when to ask for it, and showing it, jumping to it and accepting it. */
export class NextEdit implements vscode.Disposable {
  private offer: Offer | undefined;
  private timer: NodeJS.Timeout | undefined;
  private pending: vscode.CancellationTokenSource | undefined;
  private accepting = false;
  private drawn = false;
  private readonly removed = vscode.window.createTextEditorDecorationType({
    textDecoration: "line-through",
    backgroundColor: new vscode.ThemeColor("diffEditor.removedTextBackground"),
  });
  private readonly added = vscode.window.createTextEditorDecorationType({
    after: {
      color: new vscode.ThemeColor("editorGhostText.foreground"),
      backgroundColor: new vscode.ThemeColor("diffEditor.insertedTextBackground"),
    },
  });
  private readonly hint = vscode.window.createTextEditorDecorationType({
    after: { color: new vscode.ThemeColor("editorInfo.foreground"), margin: "0 0 0 2em" },
  });
  private readonly listeners = [
    vscode.workspace.onDidChangeTextDocument((event) => this.follow(event)),
    vscode.window.onDidChangeActiveTextEditor(() => this.draw()),
    vscode.window.onDidChangeTextEditorSelection(() => this.draw()),
    vscode.window.onDidChangeTextEditorVisibleRanges(() => this.draw()),
  ];

  constructor(private readonly client: () => LanguageClient | undefined) {}

  /** Jump to the edit or, if the cursor is there, make it. */
  async accept(): Promise<void> {
    const [offer, editor] = [this.current(), vscode.window.activeTextEditor];
    if (!offer || !editor) return;
    const { document, range } = offer;
    const { line } = editor.selection.active;
    if (editor.document !== document || line < range.start.line || line > range.end.line) {
      const selection = new vscode.Range(range.start, range.start);
      await vscode.window.showTextDocument(document, { selection, preview: false });
      return;
    }
    // Until the following edit has come, Tab stays ours, and so does not indent.
    this.offer = undefined;
    this.accepting = true;
    this.draw();
    try {
      await editor.edit((builder) => builder.replace(range, offer.text));
      editor.selection = new vscode.Selection(range.start, range.start);
      await this.ask();
    } finally {
      this.accepting = false;
      this.draw();
    }
  }

  async dismiss(): Promise<void> {
    const shown = this.current();
    this.clear();
    if (shown) await this.client()?.sendNotification("mezzo/dismissEdit", {});
  }

  clear(): void {
    clearTimeout(this.timer);
    this.pending?.cancel();
    this.offer = this.pending = undefined;
    this.draw();
  }

  dispose(): void {
    this.clear();
    for (const each of [...this.listeners, this.removed, this.added, this.hint]) each.dispose();
  }

  private follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    if (!contentChanges.length || document !== vscode.window.activeTextEditor?.document) return;
    this.clear();
    this.timer = setTimeout(() => this.ask(), PAUSE_MS);
  }

  private async ask(): Promise<void> {
    clearTimeout(this.timer);
    const [client, editor] = [this.client(), vscode.window.activeTextEditor];
    if (!client || !editor) return;
    const convert = client.code2ProtocolConverter;
    const params = {
      textDocument: convert.asVersionedTextDocumentIdentifier(editor.document),
      position: convert.asPosition(editor.selection.active),
    };
    const source = new vscode.CancellationTokenSource();
    this.pending = source;
    const reply = await client
      .sendRequest<Reply>("textDocument/copilotInlineEdit", params, source.token)
      .catch(() => undefined);
    const edit = reply?.edits[0];
    if (this.pending !== source || !edit) return;
    const { uri, version } = edit.textDocument;
    const document = vscode.workspace.textDocuments.find((each) => convert.asUri(each.uri) === uri);
    const range = client.protocol2CodeConverter.asRange(edit.range);
    this.offer = document && { document, version, range, text: edit.text };
    this.draw();
  }

  /** Return the offer, if it still applies and the cursor is not where Tab indents. */
  private current(): Offer | undefined {
    const [offer, editor] = [this.offer, vscode.window.activeTextEditor];
    if (!offer || !editor || offer.document.isClosed) return undefined;
    const cursor = editor.selection.active;
    const onBlankLine = editor.document.lineAt(cursor.line).isEmptyOrWhitespace;
    const indents = onBlankLine && !cursor.isEqual(offer.range.start);
    return offer.document.version === offer.version && !indents ? offer : undefined;
  }

  private draw(): void {
    const [offer, active] = [this.current(), vscode.window.activeTextEditor];
    const isOurs = Boolean(offer) || this.accepting;
    if (!isOurs && !this.drawn) return;
    this.drawn = isOurs;
    void vscode.commands.executeCommand("setContext", "mezzo.nextEditVisible", isOurs);
    for (const editor of vscode.window.visibleTextEditors) {
      const own = offer?.document === editor.document ? [offer] : [];
      const ghosts = own.map(({ range, text }) => note(range.end, text.replaceAll("\n", "⏎")));
      editor.setDecorations(
        this.removed,
        own.map(({ range }) => range),
      );
      editor.setDecorations(this.added, ghosts);
      editor.setDecorations(this.hint, offer && editor === active ? hints(editor, offer) : []);
    }
  }
}

/** Say where an edit is, if it is off the screen. */
function hints(editor: vscode.TextEditor, { document, range }: Offer): vscode.DecorationOptions[] {
  const cursor = editor.selection.active;
  const isHere = document === editor.document;
  if (isHere && editor.visibleRanges.some((each) => each.contains(range.start))) return [];
  const arrow = range.start.isBefore(cursor) ? "↑" : "↓";
  const where = isHere ? arrow : document.uri.path.split("/").pop();
  const end = editor.document.lineAt(cursor.line).range.end;
  return [note(end, `Tab: next edit, ${where} line ${range.start.line + 1}`)];
}

function note(at: vscode.Position, text: string): vscode.DecorationOptions {
  const contentText = text.replace(/[ \t]/g, "\u00a0");
  return { range: new vscode.Range(at, at), renderOptions: { after: { contentText } } };
}
