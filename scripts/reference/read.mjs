// Asks the compiler for the public API. It reads the built declarations, which are what users get, and which have the
// options' defaults in their comments.
import { readFileSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import { ModifierFlags, SyntaxKind } from 'typescript/ast';
import { API, SignatureKind, SymbolFlags, TypeFormatFlags } from 'typescript/sync';

const KINDS = {
  [SyntaxKind.FunctionDeclaration]: 'function',
  [SyntaxKind.ClassDeclaration]: 'class',
  [SyntaxKind.VariableDeclaration]: 'const',
  [SyntaxKind.InterfaceDeclaration]: 'interface',
  [SyntaxKind.TypeAliasDeclaration]: 'type',
};
const FORMAT =
  TypeFormatFlags.NoTruncation |
  TypeFormatFlags.UseAliasDefinedOutsideCurrentScope |
  TypeFormatFlags.UseSingleQuotesForStringLiteralType;
const NAMED_TYPE = SymbolFlags.Interface | SymbolFlags.TypeAlias | SymbolFlags.Class;
const HIDDEN = ModifierFlags.Private | ModifierFlags.Protected;

/** The module of a declaration, such as `policies/hedge`. Undefined if it belongs to another package. */
const moduleOf = (node) => /\/dist\/esm\/((?!.*node_modules).+)\.d\.ts$/.exec(node.getSourceFile().fileName)?.[1];
const declarationsOf = (symbol) => symbol.declarations.map((handle) => handle.resolve());
const isInside = (node, outer) => node === outer || (Boolean(node.parent) && isInside(node.parent, outer));
const tidy = (text) => text.replace(/^(export )?(declare )?/, '').replace(/import\("[^"]+"\)\./g, '');

/** Reads the symbols of one program. `exported` maps the declaration of each public name to that name. */
class Reader {
  constructor(checker, exported) {
    this.checker = checker;
    this.exported = exported;
  }

  commentOf(symbol) {
    const tags = this.checker.getJsDocTagsOfSymbol(symbol);
    return { text: this.checker.getDocumentationCommentOfSymbol(symbol), tags };
  }

  callsOf(type) {
    return this.checker.getSignaturesOfType(type, SignatureKind.Call);
  }

  textOfCall(signature) {
    return `${this.checker.signatureToString(signature, undefined, FORMAT)};`;
  }

  /** A union of strings is spelt out, since `(typeof OUTCOMES)[number]` tells a reader nothing. */
  textOfAlias(symbol, node) {
    const type = this.checker.getDeclaredTypeOfSymbol(symbol);
    const words = type.isUnionType() && type.getTypes().every((each) => each.isStringLiteralType());
    if (!words || node.type.kind === SyntaxKind.UnionType) return node.getText();
    return `type ${symbol.name} = ${this.checker.typeToString(type, undefined, FORMAT | TypeFormatFlags.InTypeAlias)};`;
  }

  /** The symbols of this package's types that a declaration names. */
  typesIn(node) {
    const name = node.kind === SyntaxKind.TypeReference ? node.typeName : node.qualifier;
    const found = name ? [this.resolved(this.checker.getSymbolAtLocation(name))] : [];
    node.forEachChild((child) => void found.push(...this.typesIn(child)));
    return found.filter((symbol) => symbol?.flags & NAMED_TYPE && moduleOf(declarationsOf(symbol)[0]));
  }

  resolved(symbol) {
    return symbol?.flags & SymbolFlags.Alias ? this.checker.getAliasedSymbol(symbol) : symbol;
  }

  /** An interface or a class is shown up to its body, since its members get a table. */
  signaturesOf(symbol, node) {
    if (node.kind === SyntaxKind.VariableDeclaration) {
      const calls = this.callsOf(this.checker.getTypeOfSymbol(symbol)).map((call) => {
        const written = call.declaration?.resolve();
        return written?.kind === SyntaxKind.CallSignature ? written.getText() : this.textOfCall(call);
      });
      return calls.length > 0 ? calls.map((call) => `function ${symbol.name}${call}`) : [`const ${node.getText()};`];
    }
    if (node.kind === SyntaxKind.TypeAliasDeclaration) return [this.textOfAlias(symbol, node)];
    if (!node.members) return [node.getText()];
    const head = node.getSourceFile().text.slice(node.getStart(), node.members.pos);
    const constructors = node.members.filter(
      (member) => member.kind === SyntaxKind.Constructor && !(member.modifierFlags & HIDDEN),
    );
    const calls = this.callsOf(this.checker.getDeclaredTypeOfSymbol(symbol)).map((call) => this.textOfCall(call));
    const body = [...constructors.map((member) => member.getText()), ...calls];
    return [body.length > 0 ? [head, ...body.map((line) => `  ${line}`), '}'].join('\n') : head.replace(/\s*\{$/, '')];
  }

  /** Inherited members count too, since their base is often not public. Those of another package do not. */
  membersOf(symbol, node) {
    const { checker } = this;
    const types = symbol.flags & SymbolFlags.Type ? [checker.getDeclaredTypeOfSymbol(symbol)] : [];
    if (symbol.flags & SymbolFlags.Class) types.push(checker.getTypeOfSymbol(symbol));
    return types.flatMap((type, isStatic) =>
      checker.getPropertiesOfType(type).flatMap((member) => {
        const [declared] = declarationsOf(member);
        // A member of a mapped type, such as the hook `onRetry`, has no declaration.
        const foreign = declared ? !moduleOf(declared) || declared.modifierFlags & HIDDEN : isStatic;
        const shown = declared && !node.members && isInside(declared, node);
        if (foreign || shown || !/^[a-z$]/i.test(member.name)) return [];
        const optional = member.flags & SymbolFlags.Optional;
        const text = checker.typeToString(checker.getTypeOfSymbol(member), undefined, FORMAT);
        return {
          name: `${isStatic ? 'static ' : ''}${member.name}${optional ? '?' : ''}`,
          type: optional ? text.replace(/ \| undefined$/, '') : text,
          comment: this.commentOf(member),
          from: declared && declared.parent !== node ? this.exported.get(declared.parent) : undefined,
        };
      }),
    );
  }
}

/**
 * Every entry point of package.json with its exports. A name that several entry points export is one object, whose
 * `home` is the first of them. Its `uses` are the types that it names; those that no entry point exports have no `home`.
 */
export function readApi() {
  const { name: packageName, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const files = Object.entries(exports)
    .filter(([, target]) => target.import)
    .map(([path, target]) => [posix.join(packageName, path), resolve(target.import.replace(/\.js$/, '.d.ts'))]);
  const api = new API({ cwd: process.cwd() });
  try {
    const { options } = api.parseConfigFile('tsconfig.json');
    const roots = files.map(([, file]) => file);
    const { checker } = api.createProgram(roots, options).getProject();
    const [items, exported] = [new Map(), new Map()];
    const reader = new Reader(checker, exported);
    const entries = files.map(([entry, file]) => ({
      name: entry,
      exports: checker.getExportsOfModule(checker.getSymbolOfSourceFile(file)).map((alias) => {
        const symbol = reader.resolved(alias);
        if (!items.has(symbol)) items.set(symbol, { name: alias.name, home: entry });
        for (const node of declarationsOf(symbol)) exported.set(node, items.get(symbol));
        return items.get(symbol);
      }),
    }));

    // The loop also reaches the helper types that it adds.
    for (const [symbol, item] of items) {
      const nodes = declarationsOf(symbol);
      const uses = new Set(nodes.flatMap((node) => reader.typesIn(node)).filter((used) => used !== symbol));
      for (const used of uses) if (!items.has(used)) items.set(used, { name: used.name });
      const signatures = nodes.flatMap((node) => reader.signaturesOf(symbol, node)).map(tidy);
      Object.assign(item, {
        kind: signatures[0].startsWith('function ') ? 'function' : KINDS[nodes[0].kind],
        isValue: Boolean(symbol.flags & SymbolFlags.Value),
        module: moduleOf(nodes[0]),
        comment: reader.commentOf(symbol),
        signatures,
        uses: [...uses].map((used) => items.get(used)),
        members: reader.membersOf(symbol, nodes[0]),
      });
    }
    return entries;
  } finally {
    api.close();
  }
}
