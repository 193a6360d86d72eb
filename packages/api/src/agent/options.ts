// Chooses among the options of a permission request, as far as a program may.

/**
 * A permission's one option of `kind`, such as `"allow_once"`. Ids differ between agents; kinds do not.
 * Undefined also if there are several, such as "drop the table" and "keep it": only a person can choose between those.
 */
export function optionOfKind<Option extends { kind: string }>(
  params: { options: readonly Option[] },
  kind: Option["kind"],
): Option | undefined {
  const fitting = params.options.filter((option) => option.kind === kind)
  return fitting.length === 1 ? fitting[0] : undefined
}
