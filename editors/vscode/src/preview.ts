import * as vscode from "vscode";

const SCHEME = "mezzo-preview";

interface Choice extends vscode.QuickPickItem {
  edits?: vscode.TextEdit[];
}

/** A diff of a document against each alternative, and the choice between them. */
export class Preview implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly texts = new Map<string, string>();
  private readonly changes = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changes.event;
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);
  private count = 0;

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.toString()) ?? "";
  }

  /** Return the edits that the user accepts, if any. */
  async choose(
    document: vscode.TextDocument,
    alternatives: vscode.TextEdit[][],
    reasons: string[][],
    title: string,
  ): Promise<vscode.TextEdit[] | undefined> {
    const original = document.getText();
    const side = () =>
      document.uri.with({ scheme: SCHEME, query: `${this.count++}`, fragment: "" });
    const [left, right] = [side(), side()];
    const results = new Map(alternatives.map((edits) => [edits, edited(document, edits)]));
    const show = (edits?: vscode.TextEdit[]) => {
      this.texts.set(right.toString(), (edits && results.get(edits)) ?? original);
      this.changes.fire(right);
    };
    this.texts.set(left.toString(), original);
    show(alternatives[0]);
    await vscode.commands.executeCommand("vscode.diff", left, right, title, { preview: false });

    const choices: Choice[] = alternatives.map((edits, index) => ({
      label: alternatives.length > 1 ? `Accept alternative ${index + 1}` : "Accept",
      // A label would draw an icon for $(name), which code can have.
      detail: reasons[index]?.join("; ").replaceAll("$(", "\\$("),
      edits,
    }));
    const chosen = await vscode.window.showQuickPick<Choice>([...choices, { label: "Reject" }], {
      placeHolder: title,
      ignoreFocusOut: true,
      onDidSelectItem: (item) => show((item as Choice).edits),
    });
    const { tabGroups } = vscode.window;
    const isOurs = ({ input }: vscode.Tab) =>
      input instanceof vscode.TabInputTextDiff && input.modified.toString() === right.toString();
    await tabGroups.close(tabGroups.all.flatMap((group) => group.tabs.filter(isOurs)));
    for (const uri of [left, right]) this.texts.delete(uri.toString());
    return chosen?.edits;
  }

  dispose(): void {
    this.provider.dispose();
    this.changes.dispose();
  }
}

function edited(document: vscode.TextDocument, edits: vscode.TextEdit[]): string {
  return edits.reduceRight(
    (text, { range, newText }) =>
      text.slice(0, document.offsetAt(range.start)) +
      newText +
      text.slice(document.offsetAt(range.end)),
    document.getText(),
  );
}
