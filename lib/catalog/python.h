/* Generated Python, as docs/protocols.md describes it. */

#ifndef MCE_PYTHON_H
#define MCE_PYTHON_H

#include "catalog/annotation.h"

#define MCE_PYTHON_COLUMNS 88

/* python.c: functions.py, with every type and function, for people to read. */
void mce_python_file(mce_buf_t *out, const mce_catalog_t *catalog);

/*
 * python_function.c: a decorator and its function.  Without an annotator it
 * has neither annotations nor a docstring.
 */
void mce_python_function(mce_buf_t *out, const mce_catalog_t *catalog,
                         const mce_op_t *op, const mce_annotator_t *annotator);

/* "name: T | None = None", or without an annotator "name=None". */
void mce_python_parameter(mce_buf_t *out, const mce_param_t *param,
                          const mce_annotator_t *annotator);

/* What there is to say of an argument, on one line; often nothing. */
void mce_python_parameter_note(mce_buf_t *out, const mce_op_t *op,
                               const mce_param_t *param, size_t max_bytes);

/* "Text. (facts)", on one line; "max_bytes" applies to the text. */
void mce_python_note(mce_buf_t *out, mce_str_t text, mce_str_t facts,
                     size_t max_bytes);

/*
 * Lines of a docstring, each after a line end: the first indented by "indent"
 * columns, and the rest by "hanging".
 */
void mce_python_doc_text(mce_buf_t *out, mce_str_t text, size_t indent,
                         size_t hanging);

#endif /* MCE_PYTHON_H */
