"""The grammars name like things alike, so one set of node types serves them all."""


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


FUNCTIONS = _types(
    """function_definition function_declaration function_expression function_item func_literal
    generator_function generator_function_declaration method_definition method_declaration
    constructor_declaration arrow_function lambda lambda_expression closure_expression"""
)
CLASSES = _types("class_definition class_body declaration_list field_declaration_list")
BLOCKS = _types("block statement_block compound_statement statement_list constructor_body")
CASES = _types(
    """switch_case switch_default case_statement expression_case default_case type_case
    communication_case switch_block_statement_group"""
)
ROOTS = _types("module program source_file translation_unit chunk")
LOOPS = _types(
    """for_statement for_in_statement enhanced_for_statement for_range_loop while_statement
    do_statement repeat_statement for_expression while_expression loop_expression"""
)
COMPREHENSIONS = _types(
    "list_comprehension set_comprehension dictionary_comprehension generator_expression"
)
IFS = _types("if_statement if_expression")
ELSE_IFS = _types("elif_clause elseif_statement")
HANDLERS = _types("except_clause catch_clause")
CONDITIONS = (IFS | ELSE_IFS | CASES | {"match_arm", "case_clause", "if_clause"}) | _types(
    "conditional_expression ternary_expression else_clause else_statement"
)
COLLECTIONS = _types(
    """list tuple set dictionary array object array_expression array_initializer initializer_list
    literal_value table_constructor field_initializer_list field_declaration_list import_spec_list
    interface_body interface_type object_type enum_body enum_variant_list enumerator_list
    parameters parameter_list formal_parameters"""
)
GUARDS = HANDLERS | _types(
    """finally_clause with_statement assert_statement defer_statement synchronized_statement
    try_with_resources_statement try_expression await await_expression go_statement"""
)
RETURNS = _types("return_statement return_expression co_return_statement")
THROWS = _types("raise_statement throw_statement")
BREAKS = _types("break_statement break_expression")
JUMPS = BREAKS | _types("continue_statement continue_expression goto_statement")
YIELDS = _types("yield yield_expression co_yield_statement")
WRAPPERS = _types("expression_statement else_clause else_statement")
LABELS = CASES | _types("labeled_statement label_statement")
CALLS = _types("call call_expression function_call method_invocation macro_invocation")
WRITES = _types(
    """assignment assignment_expression assignment_statement augmented_assignment
    augmented_assignment_expression compound_assignment_expr update_expression inc_statement
    dec_statement delete_statement send_statement"""
)
NAMES = _types(
    """identifier type_identifier shorthand_property_identifier
    shorthand_property_identifier_pattern"""
)
