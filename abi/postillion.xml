<abi-corpus version='2.1'>
  <elf-variable-symbols>
    <elf-symbol name='abi_PST_ERROR_ARGUMENT' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_HANDLER' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_INTERNAL' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_LIMIT' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_MISMATCH' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_MPI' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_SETTING' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_STATE' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_TIMEOUT' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ERROR_TRUNCATED' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_OK' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_last_error' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_version' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='probe.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <enum-decl name='type_PST_ERROR_ARGUMENT' id='5268e81d'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_ARGUMENT' value='1'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_HANDLER' id='d95b910a'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_HANDLER' value='6'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_INTERNAL' id='e4de526f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_INTERNAL' value='10'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_LIMIT' id='9b88c701'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_LIMIT' value='4'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_MISMATCH' id='5de951fe'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_MISMATCH' value='7'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_MPI' id='477c031a'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_MPI' value='9'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_SETTING' id='5a40e28e'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_SETTING' value='3'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_STATE' id='0c2d47e7'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_STATE' value='2'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_TIMEOUT' id='45ef3735'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_TIMEOUT' value='8'/>
    </enum-decl>
    <enum-decl name='type_PST_ERROR_TRUNCATED' id='5548558c'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ERROR_TRUNCATED' value='5'/>
    </enum-decl>
    <enum-decl name='type_PST_OK' id='86836c87'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_OK' value='0'/>
    </enum-decl>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <pointer-type-def type-id='403dbc71' size-in-bits='64' id='e5f872ed'/>
    <pointer-type-def type-id='ae2eaa42' size-in-bits='64' id='0838a534'/>
    <var-decl name='abi_pst_last_error' type-id='e5f872ed' mangled-name='abi_pst_last_error' visibility='default' elf-symbol-id='abi_pst_last_error'/>
    <var-decl name='abi_pst_version' type-id='0838a534' mangled-name='abi_pst_version' visibility='default' elf-symbol-id='abi_pst_version'/>
    <var-decl name='abi_PST_OK' type-id='86836c87' mangled-name='abi_PST_OK' visibility='default' elf-symbol-id='abi_PST_OK'/>
    <var-decl name='abi_PST_ERROR_ARGUMENT' type-id='5268e81d' mangled-name='abi_PST_ERROR_ARGUMENT' visibility='default' elf-symbol-id='abi_PST_ERROR_ARGUMENT'/>
    <var-decl name='abi_PST_ERROR_STATE' type-id='0c2d47e7' mangled-name='abi_PST_ERROR_STATE' visibility='default' elf-symbol-id='abi_PST_ERROR_STATE'/>
    <var-decl name='abi_PST_ERROR_SETTING' type-id='5a40e28e' mangled-name='abi_PST_ERROR_SETTING' visibility='default' elf-symbol-id='abi_PST_ERROR_SETTING'/>
    <var-decl name='abi_PST_ERROR_LIMIT' type-id='9b88c701' mangled-name='abi_PST_ERROR_LIMIT' visibility='default' elf-symbol-id='abi_PST_ERROR_LIMIT'/>
    <var-decl name='abi_PST_ERROR_TRUNCATED' type-id='5548558c' mangled-name='abi_PST_ERROR_TRUNCATED' visibility='default' elf-symbol-id='abi_PST_ERROR_TRUNCATED'/>
    <var-decl name='abi_PST_ERROR_HANDLER' type-id='d95b910a' mangled-name='abi_PST_ERROR_HANDLER' visibility='default' elf-symbol-id='abi_PST_ERROR_HANDLER'/>
    <var-decl name='abi_PST_ERROR_MISMATCH' type-id='5de951fe' mangled-name='abi_PST_ERROR_MISMATCH' visibility='default' elf-symbol-id='abi_PST_ERROR_MISMATCH'/>
    <var-decl name='abi_PST_ERROR_TIMEOUT' type-id='45ef3735' mangled-name='abi_PST_ERROR_TIMEOUT' visibility='default' elf-symbol-id='abi_PST_ERROR_TIMEOUT'/>
    <var-decl name='abi_PST_ERROR_MPI' type-id='477c031a' mangled-name='abi_PST_ERROR_MPI' visibility='default' elf-symbol-id='abi_PST_ERROR_MPI'/>
    <var-decl name='abi_PST_ERROR_INTERNAL' type-id='e4de526f' mangled-name='abi_PST_ERROR_INTERNAL' visibility='default' elf-symbol-id='abi_PST_ERROR_INTERNAL'/>
    <function-type size-in-bits='64' id='403dbc71'>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='ae2eaa42'>
      <return type-id='8f92235e'/>
    </function-type>
  </abi-instr>
</abi-corpus>
