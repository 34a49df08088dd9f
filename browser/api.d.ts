// The types of the API, for the console's script. make lint-console writes
// openapi.d.ts from api/openapi.yaml, so a field that the API lacks fails the check.

import type { components, paths } from "./openapi.js";

// A reply has every field, but for a message that is not set.
type Filled<T> = T extends (infer Item)[]
  ? Filled<Item>[]
  : T extends object
    ? { [Name in keyof Required<T>]: Field<NonNullable<T[Name]>> }
    : T;
type Field<T> = T extends unknown[] | string | number | boolean ? Filled<T> : Filled<T> | undefined;

type JsonOf<T> = NonNullable<T> extends { content: { "application/json": infer Body } } ? Body : never;

declare global {
  type Api<Name extends keyof components["schemas"]> = Filled<components["schemas"][Name]>;
  type Route = { [Path in keyof paths]: paths[Path] extends { post: object } ? Path : never }[keyof paths];
  type Fields<R extends Route> = JsonOf<paths[R]["post"]["requestBody"]>;
  type Reply<R extends Route> = Filled<JsonOf<paths[R]["post"]["responses"][200]>>;
}
