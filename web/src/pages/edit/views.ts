export const editViews = { form: "Form", yaml: "YAML" };
