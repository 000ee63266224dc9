// How a program calls a model.

import { Card, Code, html, Radios, useQuery } from "../frame/index.js";

/** @import { Json } from "../frame/types.js" */

/** @param {{name: string, example: Json}} props `example` has a made-up value for each field. */
export function Calling({ name, example }) {
  const { values, bind } = useQuery({ language: "curl" });
  const base = new URL(".", location.href).href.replace(/\/$/, "");
  const record = JSON.stringify({ prediction_id: "your-own-id-1", ...example }, null, 2);
  const curl = [
    `curl '${base}/models/${encodeURIComponent(name)}/predict' \\`,
    `  -H "Authorization: Bearer $FAGTB_KEY" -H 'Content-Type: application/json' \\`,
    "  --data-binary @- <<'JSON'",
    `{"records": [${record}]}`,
    "JSON",
  ];
  const python = [
    "import pandas as pd",
    "from fagtb import Client",
    "",
    `client = Client(${JSON.stringify(base)})  # takes its key from FAGTB_KEY`,
    `records = pd.DataFrame([${record}])`,
    `print(client.predict(${JSON.stringify(name)}, records))`,
  ];
  return html`
    <${Card} title="Call it from a program" aside=${html`<a href="docs">The whole API</a>`}
      about="The values are made up. It takes a key with the scope predict, and each call is logged. Send people's groups too: the model never sees them, but fairness cannot be watched without them.">
      <${Radios} label="Language" options=${[["curl", "curl"], ["python", "Python"]]} ...${bind("language")} />
      <${Code} label="the example" text=${(values.language === "python" ? python : curl).join("\n")} />
    <//>`;
}
