<abi-corpus version='2.1'>
  <elf-variable-symbols>
    <elf-symbol name='abi_PST_ALL_ARRAYS' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_ALL_RANKS' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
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
    <elf-symbol name='abi_PST_HALO_ADD' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_HALO_RECEIVE' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_HALO_SEND' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_KIND_GET' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_KIND_SEND' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_KIND_SET' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_MAX_DEPTH' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_OK' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_OP_MAX' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_OP_MIN' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_OP_OR' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_OP_SUM' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_OTHER_RANKS' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_PRINT_QUIET' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_REDUCE_SLOTS' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_RING_NO_HOPS' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_RING_PROGRESS' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_TYPE_DOUBLE' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_TYPE_FLOAT' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_TYPE_INT32' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_TYPE_INT64' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_TYPE_UINT32' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_TYPE_UINT64' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_VIA_MPI' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_VIA_PARTITIONED' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_PST_VIA_POSTMASTER' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_inline' size='16' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_allreduce' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_buffer_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_channel_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_context_abandon' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_context_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_context_create_fortran' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_context_create_serial' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_context_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_declare_neighbors' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_dispatch' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_dot' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_dots' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_exchange' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_exchange_begin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_exchange_end' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_exchange_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_exchange_test' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_fail' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_fence' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_flush' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_get_begin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_get_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_get_end' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_get_end_vec' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_get_test' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_get_vec' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_array' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_begin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_block' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_datatype' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_end' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_indexed' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_strided' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_halo_test' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_hold' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_hostinfo' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_inline_register' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_io_rank' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_lane_multicast' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_lane_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_lane_reserve' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_lane_send' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_last_error' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_multicast' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_on_default_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_on_default_message' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_on_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_on_message' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_parrived' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_poll' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_postmaster_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_postmaster_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_pready' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_pready_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_pready_range' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_precv_init' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_precv_init_with' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_print' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_psend_init' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_psend_init_with' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_push_array' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_push_reserve' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_quiesce' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_rank' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_read_counters' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_reduce_double' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_reduce_int64' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_reduced_double' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_reduced_int64' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_reply_append' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_reserve' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_reset_step' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_ring_circuit' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_ring_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_ring_hop' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_ring_report' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_ring_time' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_select' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_selector_choice' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_selector_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_selector_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_selector_register' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_send' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_serve' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_set' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_set_buffer_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_set_commit' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_set_reserve' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_set_vec' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_start_all' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_step' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_stream_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_stream_read' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_sum' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_test' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_test_all' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_values_block' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_values_count' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_values_count_from' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_values_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_values_item' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_version' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_wait_all' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_waited_for' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_write' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_write_hostinfo' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='abi_pst_writer_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='probe.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <enum-decl name='type_PST_ALL_ARRAYS' id='9e193733'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ALL_ARRAYS' value='-1'/>
    </enum-decl>
    <enum-decl name='type_PST_ALL_RANKS' id='542bf540'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_ALL_RANKS' value='2147483647'/>
    </enum-decl>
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
    <enum-decl name='type_PST_HALO_ADD' id='9b8d479b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_HALO_ADD' value='3'/>
    </enum-decl>
    <enum-decl name='type_PST_HALO_RECEIVE' id='1f26fd05'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_HALO_RECEIVE' value='2'/>
    </enum-decl>
    <enum-decl name='type_PST_HALO_SEND' id='a8ab65e6'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_HALO_SEND' value='1'/>
    </enum-decl>
    <enum-decl name='type_PST_KIND_GET' id='762126c8'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_KIND_GET' value='2'/>
    </enum-decl>
    <enum-decl name='type_PST_KIND_SEND' id='b4c46d82'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_KIND_SEND' value='0'/>
    </enum-decl>
    <enum-decl name='type_PST_KIND_SET' id='5b3cf894'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_KIND_SET' value='1'/>
    </enum-decl>
    <enum-decl name='type_PST_MAX_DEPTH' id='5208a493'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_MAX_DEPTH' value='512'/>
    </enum-decl>
    <enum-decl name='type_PST_OK' id='86836c87'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_OK' value='0'/>
    </enum-decl>
    <enum-decl name='type_PST_OP_MAX' id='f91a621f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_OP_MAX' value='2'/>
    </enum-decl>
    <enum-decl name='type_PST_OP_MIN' id='e706be11'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_OP_MIN' value='1'/>
    </enum-decl>
    <enum-decl name='type_PST_OP_OR' id='4fe9940e'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_OP_OR' value='4'/>
    </enum-decl>
    <enum-decl name='type_PST_OP_SUM' id='eda13f82'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_OP_SUM' value='3'/>
    </enum-decl>
    <enum-decl name='type_PST_OTHER_RANKS' id='8bc60c69'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_OTHER_RANKS' value='2147483646'/>
    </enum-decl>
    <enum-decl name='type_PST_PRINT_QUIET' id='9f894b6f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_PRINT_QUIET' value='1'/>
    </enum-decl>
    <enum-decl name='type_PST_REDUCE_SLOTS' id='e529d54d'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_REDUCE_SLOTS' value='16'/>
    </enum-decl>
    <enum-decl name='type_PST_RING_NO_HOPS' id='d4eb6120'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_RING_NO_HOPS' value='2'/>
    </enum-decl>
    <enum-decl name='type_PST_RING_PROGRESS' id='ba35e69f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_RING_PROGRESS' value='1'/>
    </enum-decl>
    <enum-decl name='type_PST_TYPE_DOUBLE' id='6c6cd803'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_TYPE_DOUBLE' value='1'/>
    </enum-decl>
    <enum-decl name='type_PST_TYPE_FLOAT' id='60bf3e54'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_TYPE_FLOAT' value='2'/>
    </enum-decl>
    <enum-decl name='type_PST_TYPE_INT32' id='2dc754b2'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_TYPE_INT32' value='3'/>
    </enum-decl>
    <enum-decl name='type_PST_TYPE_INT64' id='bdbfe89d'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_TYPE_INT64' value='4'/>
    </enum-decl>
    <enum-decl name='type_PST_TYPE_UINT32' id='328a7933'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_TYPE_UINT32' value='5'/>
    </enum-decl>
    <enum-decl name='type_PST_TYPE_UINT64' id='c29217a8'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_TYPE_UINT64' value='6'/>
    </enum-decl>
    <enum-decl name='type_PST_VIA_MPI' id='92184d40'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_VIA_MPI' value='0'/>
    </enum-decl>
    <enum-decl name='type_PST_VIA_PARTITIONED' id='ec03becb'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_VIA_PARTITIONED' value='2'/>
    </enum-decl>
    <enum-decl name='type_PST_VIA_POSTMASTER' id='4e7b33fc'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='value_PST_VIA_POSTMASTER' value='1'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='pst_batch' size-in-bits='192' is-struct='yes' visibility='default' id='c9b1789b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='items' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='source' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='lane' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_channel_options' size-in-bits='128' is-struct='yes' visibility='default' id='02b43219'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='scope' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='total_count' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_choice' size-in-bits='192' is-struct='yes' visibility='default' id='bfa1bd76'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='module' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='priority' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_circuit' size-in-bits='448' is-struct='yes' visibility='default' id='a48ed9b4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='bytes' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tests' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='avg_us' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='min_us' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='max_us' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='median_us' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='p99_us' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_counters' size-in-bits='832' is-struct='yes' visibility='default' id='6bc7d010'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='steps' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='messages_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='messages_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='bytes_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bytes_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='items_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='items_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='sets_made' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='gets_made' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='requests_served' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='memory' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='peak_memory' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='wait_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_hop' size-in-bits='448' is-struct='yes' visibility='default' id='44a9df28'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='from' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='to' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='from_host' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='to_host' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='within_node' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='slow' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='latency_us' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bytes_per_second' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='slowdown' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_inline_queue' size-in-bits='512' is-struct='yes' visibility='default' id='ba12003c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='next' type-id='cf536864' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='end' type-id='cf536864' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='tally' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='rest' type-id='81c40843' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_inline_table' size-in-bits='128' is-struct='yes' visibility='default' id='117b486b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='queues' type-id='c04e8a6a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_message' size-in-bits='384' is-struct='yes' visibility='default' id='20fedf84'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='target' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='handler' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='source' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='step' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='lane' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_terms' size-in-bits='256' is-struct='yes' visibility='default' id='71e8c3cc'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='x' type-id='a6370261' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='y' type-id='a6370261' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='result' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pst_writer' size-in-bits='192' is-struct='yes' visibility='default' id='b27efc8a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='next' type-id='ae3e8ca6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='end' type-id='ae3e8ca6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='item_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='MPI_Comm' type-id='d934cde2' id='0013bf71'/>
    <typedef-decl name='MPI_Datatype' type-id='a41daf7a' id='baf3b255'/>
    <typedef-decl name='MPI_Fint' type-id='95e97e5e' id='2dc502a2'/>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='pst_getter_fn' type-id='8262f35d' id='b9a44870'/>
    <typedef-decl name='pst_handler_fn' type-id='1cd70853' id='f5e88c15'/>
    <typedef-decl name='pst_inline_loop_fn' type-id='e5a45597' id='bc301685'/>
    <typedef-decl name='pst_inline_queue' type-id='ba12003c' id='529835ad'/>
    <typedef-decl name='pst_inline_table' type-id='117b486b' id='98baba6e'/>
    <typedef-decl name='pst_query_fn' type-id='e3e137b6' id='e5fc633d'/>
    <typedef-decl name='pst_reply' type-id='af7d99c7' id='5df16b50'/>
    <typedef-decl name='pst_status' type-id='3ff5601b' id='d8961c9e'/>
    <typedef-decl name='pst_ticket' type-id='9c313c2d' id='85acb230'/>
    <typedef-decl name='pst_values' type-id='8e38c45b' id='34cdd47a'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='320' id='81c40843'>
      <subrange length='5' type-id='f0981eec' id='53010e10'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <pointer-type-def type-id='403dbc71' size-in-bits='64' id='e5f872ed'/>
    <pointer-type-def type-id='900188ee' size-in-bits='64' id='58612fd0'/>
    <pointer-type-def type-id='fc6fcd24' size-in-bits='64' id='c9b55636'/>
    <qualified-type-def type-id='a0eb0f08' const='yes' id='c80c3491'/>
    <pointer-type-def type-id='c80c3491' size-in-bits='64' id='a6370261'/>
    <qualified-type-def type-id='95e97e5e' const='yes' id='2448a865'/>
    <pointer-type-def type-id='2448a865' size-in-bits='64' id='6d60f45d'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <qualified-type-def type-id='c9b1789b' const='yes' id='c9a1334c'/>
    <pointer-type-def type-id='c9a1334c' size-in-bits='64' id='cec3e992'/>
    <pointer-type-def type-id='cec3e992' size-in-bits='64' id='3668eca8'/>
    <qualified-type-def type-id='02b43219' const='yes' id='a8eeb366'/>
    <pointer-type-def type-id='a8eeb366' size-in-bits='64' id='3bc440a4'/>
    <qualified-type-def type-id='bfa1bd76' const='yes' id='6b9a774f'/>
    <pointer-type-def type-id='6b9a774f' size-in-bits='64' id='c929f3ff'/>
    <pointer-type-def type-id='682fde4c' size-in-bits='64' id='25c01e0e'/>
    <qualified-type-def type-id='a48ed9b4' const='yes' id='641d858f'/>
    <pointer-type-def type-id='641d858f' size-in-bits='64' id='3f7962bf'/>
    <pointer-type-def type-id='fc6df7cf' size-in-bits='64' id='83d5b3ab'/>
    <qualified-type-def type-id='3021851c' const='yes' id='726529c7'/>
    <pointer-type-def type-id='726529c7' size-in-bits='64' id='02410017'/>
    <qualified-type-def type-id='44a9df28' const='yes' id='93d45453'/>
    <pointer-type-def type-id='93d45453' size-in-bits='64' id='3040fa7b'/>
    <pointer-type-def type-id='1f508673' size-in-bits='64' id='13266f1f'/>
    <qualified-type-def type-id='20fedf84' const='yes' id='68006103'/>
    <pointer-type-def type-id='68006103' size-in-bits='64' id='e198f38b'/>
    <qualified-type-def type-id='2272be3d' const='yes' id='2e6713e4'/>
    <pointer-type-def type-id='2e6713e4' size-in-bits='64' id='da442d4a'/>
    <qualified-type-def type-id='accd998b' const='yes' id='6d2f2e1e'/>
    <pointer-type-def type-id='6d2f2e1e' size-in-bits='64' id='1545bbdc'/>
    <qualified-type-def type-id='c4ef041c' const='yes' id='95cb4f81'/>
    <pointer-type-def type-id='95cb4f81' size-in-bits='64' id='7a0e6a31'/>
    <qualified-type-def type-id='a66e8985' const='yes' id='dbe30edc'/>
    <pointer-type-def type-id='dbe30edc' size-in-bits='64' id='1c708d42'/>
    <qualified-type-def type-id='71e8c3cc' const='yes' id='fc72efb7'/>
    <pointer-type-def type-id='fc72efb7' size-in-bits='64' id='05ef3427'/>
    <qualified-type-def type-id='34cdd47a' const='yes' id='7b8dac2a'/>
    <pointer-type-def type-id='7b8dac2a' size-in-bits='64' id='8005c400'/>
    <qualified-type-def type-id='b59d7dce' const='yes' id='d0fa5dde'/>
    <pointer-type-def type-id='d0fa5dde' size-in-bits='64' id='ee21e71c'/>
    <qualified-type-def type-id='8f92235e' const='yes' id='b9930aae'/>
    <pointer-type-def type-id='b9930aae' size-in-bits='64' id='a6798dcc'/>
    <pointer-type-def type-id='a0eb0f08' size-in-bits='64' id='7408d286'/>
    <pointer-type-def type-id='b4b8adeb' size-in-bits='64' id='77e79a4b'/>
    <pointer-type-def type-id='5113b296' size-in-bits='64' id='70487b28'/>
    <pointer-type-def type-id='9d7f8253' size-in-bits='64' id='ef9731ff'/>
    <pointer-type-def type-id='e6d0945b' size-in-bits='64' id='e5a45597'/>
    <pointer-type-def type-id='fe1923df' size-in-bits='64' id='1cd70853'/>
    <pointer-type-def type-id='c41f81c1' size-in-bits='64' id='8262f35d'/>
    <pointer-type-def type-id='a1f29954' size-in-bits='64' id='e3e137b6'/>
    <pointer-type-def type-id='95e97e5e' size-in-bits='64' id='7292109c'/>
    <pointer-type-def type-id='9da381c4' size-in-bits='64' id='cb785ebf'/>
    <pointer-type-def type-id='c6539e64' size-in-bits='64' id='d934cde2'/>
    <pointer-type-def type-id='5fc860fc' size-in-bits='64' id='a41daf7a'/>
    <pointer-type-def type-id='d84d9044' size-in-bits='64' id='32400342'/>
    <qualified-type-def type-id='32400342' const='yes' id='3ab00ecd'/>
    <pointer-type-def type-id='3ab00ecd' size-in-bits='64' id='4a2775a5'/>
    <pointer-type-def type-id='32400342' size-in-bits='64' id='82c55cb8'/>
    <pointer-type-def type-id='3021851c' size-in-bits='64' id='4373a64a'/>
    <pointer-type-def type-id='4373a64a' size-in-bits='64' id='8f0ee920'/>
    <pointer-type-def type-id='6bc7d010' size-in-bits='64' id='1d2f1c36'/>
    <pointer-type-def type-id='85315bbf' size-in-bits='64' id='341192c7'/>
    <pointer-type-def type-id='341192c7' size-in-bits='64' id='e4aa4b17'/>
    <pointer-type-def type-id='529835ad' size-in-bits='64' id='c04e8a6a'/>
    <pointer-type-def type-id='245cd64f' size-in-bits='64' id='97e6d947'/>
    <pointer-type-def type-id='97e6d947' size-in-bits='64' id='8d684697'/>
    <pointer-type-def type-id='20fedf84' size-in-bits='64' id='a7afa2f2'/>
    <pointer-type-def type-id='2272be3d' size-in-bits='64' id='41fa1cfd'/>
    <pointer-type-def type-id='41fa1cfd' size-in-bits='64' id='b3bb6675'/>
    <pointer-type-def type-id='5df16b50' size-in-bits='64' id='2db17c4f'/>
    <pointer-type-def type-id='accd998b' size-in-bits='64' id='cbd19cbb'/>
    <pointer-type-def type-id='cbd19cbb' size-in-bits='64' id='6bf97843'/>
    <pointer-type-def type-id='c4ef041c' size-in-bits='64' id='abe707ca'/>
    <pointer-type-def type-id='abe707ca' size-in-bits='64' id='7cb165a0'/>
    <pointer-type-def type-id='a66e8985' size-in-bits='64' id='a1e17a95'/>
    <pointer-type-def type-id='a1e17a95' size-in-bits='64' id='94f43aad'/>
    <pointer-type-def type-id='85acb230' size-in-bits='64' id='802f8ca5'/>
    <pointer-type-def type-id='34cdd47a' size-in-bits='64' id='1ecf27db'/>
    <pointer-type-def type-id='1ecf27db' size-in-bits='64' id='711be063'/>
    <pointer-type-def type-id='b27efc8a' size-in-bits='64' id='eb69b4f8'/>
    <pointer-type-def type-id='eb69b4f8' size-in-bits='64' id='6967a696'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <pointer-type-def type-id='9f4b9b90' size-in-bits='64' id='096e120a'/>
    <pointer-type-def type-id='79d79ae9' size-in-bits='64' id='b21f05f5'/>
    <pointer-type-def type-id='94fd8b40' size-in-bits='64' id='933a9572'/>
    <pointer-type-def type-id='c71eec1d' size-in-bits='64' id='2322efc1'/>
    <pointer-type-def type-id='0e32f30d' size-in-bits='64' id='88d32321'/>
    <pointer-type-def type-id='b767ec92' size-in-bits='64' id='51ffca24'/>
    <pointer-type-def type-id='b339dfa5' size-in-bits='64' id='09238601'/>
    <pointer-type-def type-id='ff3bada4' size-in-bits='64' id='6f9f023e'/>
    <pointer-type-def type-id='3513da73' size-in-bits='64' id='a48e14b7'/>
    <pointer-type-def type-id='261a92c4' size-in-bits='64' id='8f13cdfe'/>
    <pointer-type-def type-id='40c7ff45' size-in-bits='64' id='ed1bd321'/>
    <pointer-type-def type-id='8bf913e1' size-in-bits='64' id='58edf345'/>
    <pointer-type-def type-id='a1129e93' size-in-bits='64' id='a706def7'/>
    <pointer-type-def type-id='f5a97d22' size-in-bits='64' id='9d4b7cec'/>
    <pointer-type-def type-id='cccda652' size-in-bits='64' id='16531034'/>
    <pointer-type-def type-id='062f459c' size-in-bits='64' id='6082811e'/>
    <pointer-type-def type-id='f3c27aa8' size-in-bits='64' id='04d6ac82'/>
    <pointer-type-def type-id='7e7b2bf7' size-in-bits='64' id='3d9290c3'/>
    <pointer-type-def type-id='342152c7' size-in-bits='64' id='a87297a3'/>
    <pointer-type-def type-id='f275cfcf' size-in-bits='64' id='9178085b'/>
    <pointer-type-def type-id='10185043' size-in-bits='64' id='0a79c8bf'/>
    <pointer-type-def type-id='ac0dfad2' size-in-bits='64' id='32d0930c'/>
    <pointer-type-def type-id='588c6e2c' size-in-bits='64' id='7bcdc60e'/>
    <pointer-type-def type-id='6a594fbf' size-in-bits='64' id='680d0443'/>
    <pointer-type-def type-id='484d8fd8' size-in-bits='64' id='23e217d2'/>
    <pointer-type-def type-id='632ca70d' size-in-bits='64' id='37835fa9'/>
    <pointer-type-def type-id='0aab9911' size-in-bits='64' id='e30648c5'/>
    <pointer-type-def type-id='831667d2' size-in-bits='64' id='9508d50c'/>
    <pointer-type-def type-id='b95e2296' size-in-bits='64' id='b9fdae18'/>
    <pointer-type-def type-id='96152391' size-in-bits='64' id='9906b73d'/>
    <pointer-type-def type-id='22fc76e2' size-in-bits='64' id='ee7dceec'/>
    <pointer-type-def type-id='e56f131b' size-in-bits='64' id='8273ce17'/>
    <pointer-type-def type-id='b5db3411' size-in-bits='64' id='a8922b7d'/>
    <pointer-type-def type-id='77f47708' size-in-bits='64' id='0bbbac9a'/>
    <pointer-type-def type-id='842f8b18' size-in-bits='64' id='4d83a38a'/>
    <pointer-type-def type-id='22d1cfd9' size-in-bits='64' id='2a9d016d'/>
    <pointer-type-def type-id='6b5c6155' size-in-bits='64' id='a682fb71'/>
    <pointer-type-def type-id='3431b5e2' size-in-bits='64' id='5a053e9c'/>
    <pointer-type-def type-id='228029f2' size-in-bits='64' id='595c0964'/>
    <pointer-type-def type-id='ac62beee' size-in-bits='64' id='325fab70'/>
    <pointer-type-def type-id='688be96b' size-in-bits='64' id='29fae887'/>
    <pointer-type-def type-id='92dab260' size-in-bits='64' id='1bcb4d02'/>
    <pointer-type-def type-id='25fb2f54' size-in-bits='64' id='c79ab61e'/>
    <pointer-type-def type-id='71d8ca60' size-in-bits='64' id='31ecb38a'/>
    <pointer-type-def type-id='acd01db4' size-in-bits='64' id='56694a9e'/>
    <pointer-type-def type-id='08a5f10c' size-in-bits='64' id='f9a6bdee'/>
    <pointer-type-def type-id='a8dfc5e4' size-in-bits='64' id='1d9b16a6'/>
    <pointer-type-def type-id='0acfd6c8' size-in-bits='64' id='8fe8effa'/>
    <pointer-type-def type-id='14bf5524' size-in-bits='64' id='466cd216'/>
    <pointer-type-def type-id='24eb93be' size-in-bits='64' id='f35296d8'/>
    <pointer-type-def type-id='9d10be7e' size-in-bits='64' id='27afc408'/>
    <pointer-type-def type-id='4f9641b7' size-in-bits='64' id='d48e088b'/>
    <pointer-type-def type-id='e153a3a9' size-in-bits='64' id='56d2a305'/>
    <pointer-type-def type-id='2e90e9e2' size-in-bits='64' id='363a97cc'/>
    <pointer-type-def type-id='30652aa3' size-in-bits='64' id='3d34266f'/>
    <pointer-type-def type-id='0a1eb40b' size-in-bits='64' id='1557bdf7'/>
    <pointer-type-def type-id='0617ee91' size-in-bits='64' id='0bb0769d'/>
    <pointer-type-def type-id='1a1a1fbb' size-in-bits='64' id='64f09d4f'/>
    <pointer-type-def type-id='39571f91' size-in-bits='64' id='5b7f37bd'/>
    <pointer-type-def type-id='093cba53' size-in-bits='64' id='f568583f'/>
    <pointer-type-def type-id='d37350cb' size-in-bits='64' id='a0ff4bf7'/>
    <pointer-type-def type-id='f52cf950' size-in-bits='64' id='a1333b62'/>
    <pointer-type-def type-id='7e7bca3c' size-in-bits='64' id='242414b6'/>
    <pointer-type-def type-id='45487404' size-in-bits='64' id='5b2935b6'/>
    <pointer-type-def type-id='e7c4e244' size-in-bits='64' id='fa772c66'/>
    <pointer-type-def type-id='b8df4229' size-in-bits='64' id='017cb3cd'/>
    <pointer-type-def type-id='9f940e12' size-in-bits='64' id='fea6936c'/>
    <pointer-type-def type-id='1cfc0120' size-in-bits='64' id='38879caa'/>
    <pointer-type-def type-id='aacc07f3' size-in-bits='64' id='b91f97cf'/>
    <pointer-type-def type-id='10fa1f15' size-in-bits='64' id='5b5f9c09'/>
    <pointer-type-def type-id='d25a1554' size-in-bits='64' id='e6161e36'/>
    <pointer-type-def type-id='28569856' size-in-bits='64' id='ca07ec70'/>
    <pointer-type-def type-id='83fa698a' size-in-bits='64' id='0a460034'/>
    <pointer-type-def type-id='844d0232' size-in-bits='64' id='51b234a4'/>
    <pointer-type-def type-id='0218103f' size-in-bits='64' id='f53aee03'/>
    <pointer-type-def type-id='1d3786e1' size-in-bits='64' id='967469ed'/>
    <pointer-type-def type-id='ef201622' size-in-bits='64' id='4f0dc094'/>
    <pointer-type-def type-id='ae2eaa42' size-in-bits='64' id='0838a534'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <pointer-type-def type-id='b96825af' size-in-bits='64' id='ae3e8ca6'/>
    <pointer-type-def type-id='002ac4a6' size-in-bits='64' id='cf536864'/>
    <pointer-type-def type-id='b8272064' size-in-bits='64' id='5fdf71a6'/>
    <pointer-type-def type-id='b9321458' size-in-bits='64' id='31c0b382'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <pointer-type-def type-id='0530217c' size-in-bits='64' id='1af41ed6'/>
    <pointer-type-def type-id='3bc18023' size-in-bits='64' id='c1aa8f77'/>
    <qualified-type-def type-id='eaa32e2f' const='yes' id='83be723c'/>
    <pointer-type-def type-id='83be723c' size-in-bits='64' id='7acd98a2'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='file' is-struct='yes' visibility='default' is-declaration-only='yes' id='b4b8adeb'/>
    <class-decl name='mpi_comm' is-struct='yes' visibility='default' is-declaration-only='yes' id='c6539e64'/>
    <class-decl name='mpi_datatype' is-struct='yes' visibility='default' is-declaration-only='yes' id='5fc860fc'/>
    <class-decl name='pst_channel' is-struct='yes' visibility='default' is-declaration-only='yes' id='d84d9044'/>
    <class-decl name='pst_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='3021851c'/>
    <class-decl name='pst_halo' is-struct='yes' visibility='default' is-declaration-only='yes' id='85315bbf'/>
    <class-decl name='pst_lane' is-struct='yes' visibility='default' is-declaration-only='yes' id='245cd64f'/>
    <class-decl name='pst_postmaster' is-struct='yes' visibility='default' is-declaration-only='yes' id='2272be3d'/>
    <class-decl name='pst_reply' is-struct='yes' visibility='default' is-declaration-only='yes' id='af7d99c7'/>
    <class-decl name='pst_ring' is-struct='yes' visibility='default' is-declaration-only='yes' id='accd998b'/>
    <class-decl name='pst_selector' is-struct='yes' visibility='default' is-declaration-only='yes' id='c4ef041c'/>
    <class-decl name='pst_stream' is-struct='yes' visibility='default' is-declaration-only='yes' id='a66e8985'/>
    <class-decl name='pst_values' is-struct='yes' visibility='default' is-declaration-only='yes' id='8e38c45b'/>
    <type-decl name='void' id='48b5725f'/>
    <var-decl name='abi_inline' type-id='98baba6e' mangled-name='abi_inline' visibility='default' elf-symbol-id='abi_inline'/>
    <var-decl name='abi_pst_context_create' type-id='0a460034' mangled-name='abi_pst_context_create' visibility='default' elf-symbol-id='abi_pst_context_create'/>
    <var-decl name='abi_pst_context_create_fortran' type-id='51b234a4' mangled-name='abi_pst_context_create_fortran' visibility='default' elf-symbol-id='abi_pst_context_create_fortran'/>
    <var-decl name='abi_pst_context_create_serial' type-id='b21f05f5' mangled-name='abi_pst_context_create_serial' visibility='default' elf-symbol-id='abi_pst_context_create_serial'/>
    <var-decl name='abi_pst_context_destroy' type-id='6082811e' mangled-name='abi_pst_context_destroy' visibility='default' elf-symbol-id='abi_pst_context_destroy'/>
    <var-decl name='abi_pst_context_abandon' type-id='6082811e' mangled-name='abi_pst_context_abandon' visibility='default' elf-symbol-id='abi_pst_context_abandon'/>
    <var-decl name='abi_pst_rank' type-id='ef9731ff' mangled-name='abi_pst_rank' visibility='default' elf-symbol-id='abi_pst_rank'/>
    <var-decl name='abi_pst_size' type-id='ef9731ff' mangled-name='abi_pst_size' visibility='default' elf-symbol-id='abi_pst_size'/>
    <var-decl name='abi_pst_poll' type-id='6082811e' mangled-name='abi_pst_poll' visibility='default' elf-symbol-id='abi_pst_poll'/>
    <var-decl name='abi_pst_serve' type-id='0a79c8bf' mangled-name='abi_pst_serve' visibility='default' elf-symbol-id='abi_pst_serve'/>
    <var-decl name='abi_pst_last_error' type-id='e5f872ed' mangled-name='abi_pst_last_error' visibility='default' elf-symbol-id='abi_pst_last_error'/>
    <var-decl name='abi_pst_halo_create' type-id='680d0443' mangled-name='abi_pst_halo_create' visibility='default' elf-symbol-id='abi_pst_halo_create'/>
    <var-decl name='abi_pst_halo_array' type-id='8273ce17' mangled-name='abi_pst_halo_array' visibility='default' elf-symbol-id='abi_pst_halo_array'/>
    <var-decl name='abi_pst_halo_block' type-id='4d83a38a' mangled-name='abi_pst_halo_block' visibility='default' elf-symbol-id='abi_pst_halo_block'/>
    <var-decl name='abi_pst_halo_strided' type-id='0bbbac9a' mangled-name='abi_pst_halo_strided' visibility='default' elf-symbol-id='abi_pst_halo_strided'/>
    <var-decl name='abi_pst_halo_indexed' type-id='a8922b7d' mangled-name='abi_pst_halo_indexed' visibility='default' elf-symbol-id='abi_pst_halo_indexed'/>
    <var-decl name='abi_pst_halo_datatype' type-id='2a9d016d' mangled-name='abi_pst_halo_datatype' visibility='default' elf-symbol-id='abi_pst_halo_datatype'/>
    <var-decl name='abi_pst_halo_begin' type-id='a682fb71' mangled-name='abi_pst_halo_begin' visibility='default' elf-symbol-id='abi_pst_halo_begin'/>
    <var-decl name='abi_pst_halo_test' type-id='ee7dceec' mangled-name='abi_pst_halo_test' visibility='default' elf-symbol-id='abi_pst_halo_test'/>
    <var-decl name='abi_pst_halo_end' type-id='9906b73d' mangled-name='abi_pst_halo_end' visibility='default' elf-symbol-id='abi_pst_halo_end'/>
    <var-decl name='abi_pst_halo_destroy' type-id='9906b73d' mangled-name='abi_pst_halo_destroy' visibility='default' elf-symbol-id='abi_pst_halo_destroy'/>
    <var-decl name='abi_pst_send' type-id='8fe8effa' mangled-name='abi_pst_send' visibility='default' elf-symbol-id='abi_pst_send'/>
    <var-decl name='abi_pst_reserve' type-id='1d9b16a6' mangled-name='abi_pst_reserve' visibility='default' elf-symbol-id='abi_pst_reserve'/>
    <var-decl name='abi_pst_multicast' type-id='c79ab61e' mangled-name='abi_pst_multicast' visibility='default' elf-symbol-id='abi_pst_multicast'/>
    <var-decl name='abi_pst_lane_open' type-id='64f09d4f' mangled-name='abi_pst_lane_open' visibility='default' elf-symbol-id='abi_pst_lane_open'/>
    <var-decl name='abi_pst_lane_send' type-id='325fab70' mangled-name='abi_pst_lane_send' visibility='default' elf-symbol-id='abi_pst_lane_send'/>
    <var-decl name='abi_pst_lane_reserve' type-id='595c0964' mangled-name='abi_pst_lane_reserve' visibility='default' elf-symbol-id='abi_pst_lane_reserve'/>
    <var-decl name='abi_pst_lane_multicast' type-id='5a053e9c' mangled-name='abi_pst_lane_multicast' visibility='default' elf-symbol-id='abi_pst_lane_multicast'/>
    <var-decl name='abi_pst_reset_step' type-id='29fae887' mangled-name='abi_pst_reset_step' visibility='default' elf-symbol-id='abi_pst_reset_step'/>
    <var-decl name='abi_pst_io_rank' type-id='ef9731ff' mangled-name='abi_pst_io_rank' visibility='default' elf-symbol-id='abi_pst_io_rank'/>
    <var-decl name='abi_pst_print' type-id='04d6ac82' mangled-name='abi_pst_print' visibility='default' elf-symbol-id='abi_pst_print'/>
    <var-decl name='abi_pst_write' type-id='7bcdc60e' mangled-name='abi_pst_write' visibility='default' elf-symbol-id='abi_pst_write'/>
    <var-decl name='abi_pst_hostinfo' type-id='6082811e' mangled-name='abi_pst_hostinfo' visibility='default' elf-symbol-id='abi_pst_hostinfo'/>
    <var-decl name='abi_pst_write_hostinfo' type-id='32d0930c' mangled-name='abi_pst_write_hostinfo' visibility='default' elf-symbol-id='abi_pst_write_hostinfo'/>
    <var-decl name='abi_pst_psend_init' type-id='9508d50c' mangled-name='abi_pst_psend_init' visibility='default' elf-symbol-id='abi_pst_psend_init'/>
    <var-decl name='abi_pst_precv_init' type-id='9508d50c' mangled-name='abi_pst_precv_init' visibility='default' elf-symbol-id='abi_pst_precv_init'/>
    <var-decl name='abi_pst_psend_init_with' type-id='e30648c5' mangled-name='abi_pst_psend_init_with' visibility='default' elf-symbol-id='abi_pst_psend_init_with'/>
    <var-decl name='abi_pst_precv_init_with' type-id='e30648c5' mangled-name='abi_pst_precv_init_with' visibility='default' elf-symbol-id='abi_pst_precv_init_with'/>
    <var-decl name='abi_pst_start' type-id='8f13cdfe' mangled-name='abi_pst_start' visibility='default' elf-symbol-id='abi_pst_start'/>
    <var-decl name='abi_pst_pready' type-id='58edf345' mangled-name='abi_pst_pready' visibility='default' elf-symbol-id='abi_pst_pready'/>
    <var-decl name='abi_pst_pready_range' type-id='9d4b7cec' mangled-name='abi_pst_pready_range' visibility='default' elf-symbol-id='abi_pst_pready_range'/>
    <var-decl name='abi_pst_pready_list' type-id='ed1bd321' mangled-name='abi_pst_pready_list' visibility='default' elf-symbol-id='abi_pst_pready_list'/>
    <var-decl name='abi_pst_parrived' type-id='16531034' mangled-name='abi_pst_parrived' visibility='default' elf-symbol-id='abi_pst_parrived'/>
    <var-decl name='abi_pst_test' type-id='a706def7' mangled-name='abi_pst_test' visibility='default' elf-symbol-id='abi_pst_test'/>
    <var-decl name='abi_pst_wait' type-id='8f13cdfe' mangled-name='abi_pst_wait' visibility='default' elf-symbol-id='abi_pst_wait'/>
    <var-decl name='abi_pst_start_all' type-id='6f9f023e' mangled-name='abi_pst_start_all' visibility='default' elf-symbol-id='abi_pst_start_all'/>
    <var-decl name='abi_pst_test_all' type-id='a48e14b7' mangled-name='abi_pst_test_all' visibility='default' elf-symbol-id='abi_pst_test_all'/>
    <var-decl name='abi_pst_wait_all' type-id='6f9f023e' mangled-name='abi_pst_wait_all' visibility='default' elf-symbol-id='abi_pst_wait_all'/>
    <var-decl name='abi_pst_channel_destroy' type-id='8f13cdfe' mangled-name='abi_pst_channel_destroy' visibility='default' elf-symbol-id='abi_pst_channel_destroy'/>
    <var-decl name='abi_pst_postmaster_create' type-id='23e217d2' mangled-name='abi_pst_postmaster_create' visibility='default' elf-symbol-id='abi_pst_postmaster_create'/>
    <var-decl name='abi_pst_postmaster_destroy' type-id='29fae887' mangled-name='abi_pst_postmaster_destroy' visibility='default' elf-symbol-id='abi_pst_postmaster_destroy'/>
    <var-decl name='abi_pst_on_message' type-id='f568583f' mangled-name='abi_pst_on_message' visibility='default' elf-symbol-id='abi_pst_on_message'/>
    <var-decl name='abi_pst_inline_register' type-id='31ecb38a' mangled-name='abi_pst_inline_register' visibility='default' elf-symbol-id='abi_pst_inline_register'/>
    <var-decl name='abi_pst_on_get' type-id='5b7f37bd' mangled-name='abi_pst_on_get' visibility='default' elf-symbol-id='abi_pst_on_get'/>
    <var-decl name='abi_pst_on_default_message' type-id='56d2a305' mangled-name='abi_pst_on_default_message' visibility='default' elf-symbol-id='abi_pst_on_default_message'/>
    <var-decl name='abi_pst_on_default_get' type-id='d48e088b' mangled-name='abi_pst_on_default_get' visibility='default' elf-symbol-id='abi_pst_on_default_get'/>
    <var-decl name='abi_pst_fail' type-id='70487b28' mangled-name='abi_pst_fail' visibility='default' elf-symbol-id='abi_pst_fail'/>
    <var-decl name='abi_pst_buffer_size' type-id='f53aee03' mangled-name='abi_pst_buffer_size' visibility='default' elf-symbol-id='abi_pst_buffer_size'/>
    <var-decl name='abi_pst_set_buffer_size' type-id='0bb0769d' mangled-name='abi_pst_set_buffer_size' visibility='default' elf-symbol-id='abi_pst_set_buffer_size'/>
    <var-decl name='abi_pst_read_counters' type-id='2322efc1' mangled-name='abi_pst_read_counters' visibility='default' elf-symbol-id='abi_pst_read_counters'/>
    <var-decl name='abi_pst_waited_for' type-id='933a9572' mangled-name='abi_pst_waited_for' visibility='default' elf-symbol-id='abi_pst_waited_for'/>
    <var-decl name='abi_pst_allreduce' type-id='b9fdae18' mangled-name='abi_pst_allreduce' visibility='default' elf-symbol-id='abi_pst_allreduce'/>
    <var-decl name='abi_pst_sum' type-id='a87297a3' mangled-name='abi_pst_sum' visibility='default' elf-symbol-id='abi_pst_sum'/>
    <var-decl name='abi_pst_dot' type-id='3d9290c3' mangled-name='abi_pst_dot' visibility='default' elf-symbol-id='abi_pst_dot'/>
    <var-decl name='abi_pst_dots' type-id='9178085b' mangled-name='abi_pst_dots' visibility='default' elf-symbol-id='abi_pst_dots'/>
    <var-decl name='abi_pst_set' type-id='8fe8effa' mangled-name='abi_pst_set' visibility='default' elf-symbol-id='abi_pst_set'/>
    <var-decl name='abi_pst_set_reserve' type-id='1d9b16a6' mangled-name='abi_pst_set_reserve' visibility='default' elf-symbol-id='abi_pst_set_reserve'/>
    <var-decl name='abi_pst_set_commit' type-id='29fae887' mangled-name='abi_pst_set_commit' visibility='default' elf-symbol-id='abi_pst_set_commit'/>
    <var-decl name='abi_pst_set_vec' type-id='5b2935b6' mangled-name='abi_pst_set_vec' visibility='default' elf-symbol-id='abi_pst_set_vec'/>
    <var-decl name='abi_pst_get' type-id='27afc408' mangled-name='abi_pst_get' visibility='default' elf-symbol-id='abi_pst_get'/>
    <var-decl name='abi_pst_get_vec' type-id='f35296d8' mangled-name='abi_pst_get_vec' visibility='default' elf-symbol-id='abi_pst_get_vec'/>
    <var-decl name='abi_pst_get_begin' type-id='466cd216' mangled-name='abi_pst_get_begin' visibility='default' elf-symbol-id='abi_pst_get_begin'/>
    <var-decl name='abi_pst_get_test' type-id='363a97cc' mangled-name='abi_pst_get_test' visibility='default' elf-symbol-id='abi_pst_get_test'/>
    <var-decl name='abi_pst_get_end' type-id='1557bdf7' mangled-name='abi_pst_get_end' visibility='default' elf-symbol-id='abi_pst_get_end'/>
    <var-decl name='abi_pst_get_end_vec' type-id='3d34266f' mangled-name='abi_pst_get_end_vec' visibility='default' elf-symbol-id='abi_pst_get_end_vec'/>
    <var-decl name='abi_pst_get_cancel' type-id='0bb0769d' mangled-name='abi_pst_get_cancel' visibility='default' elf-symbol-id='abi_pst_get_cancel'/>
    <var-decl name='abi_pst_reply_append' type-id='017cb3cd' mangled-name='abi_pst_reply_append' visibility='default' elf-symbol-id='abi_pst_reply_append'/>
    <var-decl name='abi_pst_dispatch' type-id='29fae887' mangled-name='abi_pst_dispatch' visibility='default' elf-symbol-id='abi_pst_dispatch'/>
    <var-decl name='abi_pst_flush' type-id='56694a9e' mangled-name='abi_pst_flush' visibility='default' elf-symbol-id='abi_pst_flush'/>
    <var-decl name='abi_pst_fence' type-id='29fae887' mangled-name='abi_pst_fence' visibility='default' elf-symbol-id='abi_pst_fence'/>
    <var-decl name='abi_pst_hold' type-id='29fae887' mangled-name='abi_pst_hold' visibility='default' elf-symbol-id='abi_pst_hold'/>
    <var-decl name='abi_pst_release' type-id='29fae887' mangled-name='abi_pst_release' visibility='default' elf-symbol-id='abi_pst_release'/>
    <var-decl name='abi_pst_ring_time' type-id='37835fa9' mangled-name='abi_pst_ring_time' visibility='default' elf-symbol-id='abi_pst_ring_time'/>
    <var-decl name='abi_pst_ring_circuit' type-id='83d5b3ab' mangled-name='abi_pst_ring_circuit' visibility='default' elf-symbol-id='abi_pst_ring_circuit'/>
    <var-decl name='abi_pst_ring_hop' type-id='13266f1f' mangled-name='abi_pst_ring_hop' visibility='default' elf-symbol-id='abi_pst_ring_hop'/>
    <var-decl name='abi_pst_ring_report' type-id='c9b55636' mangled-name='abi_pst_ring_report' visibility='default' elf-symbol-id='abi_pst_ring_report'/>
    <var-decl name='abi_pst_ring_destroy' type-id='5fdf71a6' mangled-name='abi_pst_ring_destroy' visibility='default' elf-symbol-id='abi_pst_ring_destroy'/>
    <var-decl name='abi_pst_selector_create' type-id='096e120a' mangled-name='abi_pst_selector_create' visibility='default' elf-symbol-id='abi_pst_selector_create'/>
    <var-decl name='abi_pst_selector_register' type-id='38879caa' mangled-name='abi_pst_selector_register' visibility='default' elf-symbol-id='abi_pst_selector_register'/>
    <var-decl name='abi_pst_select' type-id='b91f97cf' mangled-name='abi_pst_select' visibility='default' elf-symbol-id='abi_pst_select'/>
    <var-decl name='abi_pst_selector_choice' type-id='25c01e0e' mangled-name='abi_pst_selector_choice' visibility='default' elf-symbol-id='abi_pst_selector_choice'/>
    <var-decl name='abi_pst_selector_destroy' type-id='fea6936c' mangled-name='abi_pst_selector_destroy' visibility='default' elf-symbol-id='abi_pst_selector_destroy'/>
    <var-decl name='abi_pst_exchange' type-id='29fae887' mangled-name='abi_pst_exchange' visibility='default' elf-symbol-id='abi_pst_exchange'/>
    <var-decl name='abi_pst_exchange_begin' type-id='29fae887' mangled-name='abi_pst_exchange_begin' visibility='default' elf-symbol-id='abi_pst_exchange_begin'/>
    <var-decl name='abi_pst_exchange_test' type-id='f9a6bdee' mangled-name='abi_pst_exchange_test' visibility='default' elf-symbol-id='abi_pst_exchange_test'/>
    <var-decl name='abi_pst_exchange_end' type-id='29fae887' mangled-name='abi_pst_exchange_end' visibility='default' elf-symbol-id='abi_pst_exchange_end'/>
    <var-decl name='abi_pst_quiesce' type-id='fa772c66' mangled-name='abi_pst_quiesce' visibility='default' elf-symbol-id='abi_pst_quiesce'/>
    <var-decl name='abi_pst_declare_neighbors' type-id='1bcb4d02' mangled-name='abi_pst_declare_neighbors' visibility='default' elf-symbol-id='abi_pst_declare_neighbors'/>
    <var-decl name='abi_pst_step' type-id='f53aee03' mangled-name='abi_pst_step' visibility='default' elf-symbol-id='abi_pst_step'/>
    <var-decl name='abi_pst_exchange_name' type-id='58612fd0' mangled-name='abi_pst_exchange_name' visibility='default' elf-symbol-id='abi_pst_exchange_name'/>
    <var-decl name='abi_pst_reduce_double' type-id='a1333b62' mangled-name='abi_pst_reduce_double' visibility='default' elf-symbol-id='abi_pst_reduce_double'/>
    <var-decl name='abi_pst_reduce_int64' type-id='242414b6' mangled-name='abi_pst_reduce_int64' visibility='default' elf-symbol-id='abi_pst_reduce_int64'/>
    <var-decl name='abi_pst_reduced_double' type-id='88d32321' mangled-name='abi_pst_reduced_double' visibility='default' elf-symbol-id='abi_pst_reduced_double'/>
    <var-decl name='abi_pst_reduced_int64' type-id='51ffca24' mangled-name='abi_pst_reduced_int64' visibility='default' elf-symbol-id='abi_pst_reduced_int64'/>
    <var-decl name='abi_pst_stream_open' type-id='a0ff4bf7' mangled-name='abi_pst_stream_open' visibility='default' elf-symbol-id='abi_pst_stream_open'/>
    <var-decl name='abi_pst_writer_open' type-id='5b5f9c09' mangled-name='abi_pst_writer_open' visibility='default' elf-symbol-id='abi_pst_writer_open'/>
    <var-decl name='abi_pst_push_array' type-id='ca07ec70' mangled-name='abi_pst_push_array' visibility='default' elf-symbol-id='abi_pst_push_array'/>
    <var-decl name='abi_pst_push_reserve' type-id='e6161e36' mangled-name='abi_pst_push_reserve' visibility='default' elf-symbol-id='abi_pst_push_reserve'/>
    <var-decl name='abi_pst_stream_read' type-id='09238601' mangled-name='abi_pst_stream_read' visibility='default' elf-symbol-id='abi_pst_stream_read'/>
    <var-decl name='abi_pst_values_count' type-id='967469ed' mangled-name='abi_pst_values_count' visibility='default' elf-symbol-id='abi_pst_values_count'/>
    <var-decl name='abi_pst_values_count_from' type-id='4f0dc094' mangled-name='abi_pst_values_count_from' visibility='default' elf-symbol-id='abi_pst_values_count_from'/>
    <var-decl name='abi_pst_values_item' type-id='c1aa8f77' mangled-name='abi_pst_values_item' visibility='default' elf-symbol-id='abi_pst_values_item'/>
    <var-decl name='abi_pst_values_block' type-id='1af41ed6' mangled-name='abi_pst_values_block' visibility='default' elf-symbol-id='abi_pst_values_block'/>
    <var-decl name='abi_pst_values_destroy' type-id='31c0b382' mangled-name='abi_pst_values_destroy' visibility='default' elf-symbol-id='abi_pst_values_destroy'/>
    <var-decl name='abi_pst_version' type-id='0838a534' mangled-name='abi_pst_version' visibility='default' elf-symbol-id='abi_pst_version'/>
    <var-decl name='abi_PST_HALO_SEND' type-id='a8ab65e6' mangled-name='abi_PST_HALO_SEND' visibility='default' elf-symbol-id='abi_PST_HALO_SEND'/>
    <var-decl name='abi_PST_HALO_RECEIVE' type-id='1f26fd05' mangled-name='abi_PST_HALO_RECEIVE' visibility='default' elf-symbol-id='abi_PST_HALO_RECEIVE'/>
    <var-decl name='abi_PST_HALO_ADD' type-id='9b8d479b' mangled-name='abi_PST_HALO_ADD' visibility='default' elf-symbol-id='abi_PST_HALO_ADD'/>
    <var-decl name='abi_PST_ALL_ARRAYS' type-id='9e193733' mangled-name='abi_PST_ALL_ARRAYS' visibility='default' elf-symbol-id='abi_PST_ALL_ARRAYS'/>
    <var-decl name='abi_PST_PRINT_QUIET' type-id='9f894b6f' mangled-name='abi_PST_PRINT_QUIET' visibility='default' elf-symbol-id='abi_PST_PRINT_QUIET'/>
    <var-decl name='abi_PST_ALL_RANKS' type-id='542bf540' mangled-name='abi_PST_ALL_RANKS' visibility='default' elf-symbol-id='abi_PST_ALL_RANKS'/>
    <var-decl name='abi_PST_OTHER_RANKS' type-id='8bc60c69' mangled-name='abi_PST_OTHER_RANKS' visibility='default' elf-symbol-id='abi_PST_OTHER_RANKS'/>
    <var-decl name='abi_PST_KIND_SEND' type-id='b4c46d82' mangled-name='abi_PST_KIND_SEND' visibility='default' elf-symbol-id='abi_PST_KIND_SEND'/>
    <var-decl name='abi_PST_KIND_SET' type-id='5b3cf894' mangled-name='abi_PST_KIND_SET' visibility='default' elf-symbol-id='abi_PST_KIND_SET'/>
    <var-decl name='abi_PST_KIND_GET' type-id='762126c8' mangled-name='abi_PST_KIND_GET' visibility='default' elf-symbol-id='abi_PST_KIND_GET'/>
    <var-decl name='abi_PST_OP_MIN' type-id='e706be11' mangled-name='abi_PST_OP_MIN' visibility='default' elf-symbol-id='abi_PST_OP_MIN'/>
    <var-decl name='abi_PST_OP_MAX' type-id='f91a621f' mangled-name='abi_PST_OP_MAX' visibility='default' elf-symbol-id='abi_PST_OP_MAX'/>
    <var-decl name='abi_PST_OP_SUM' type-id='eda13f82' mangled-name='abi_PST_OP_SUM' visibility='default' elf-symbol-id='abi_PST_OP_SUM'/>
    <var-decl name='abi_PST_OP_OR' type-id='4fe9940e' mangled-name='abi_PST_OP_OR' visibility='default' elf-symbol-id='abi_PST_OP_OR'/>
    <var-decl name='abi_PST_TYPE_DOUBLE' type-id='6c6cd803' mangled-name='abi_PST_TYPE_DOUBLE' visibility='default' elf-symbol-id='abi_PST_TYPE_DOUBLE'/>
    <var-decl name='abi_PST_TYPE_FLOAT' type-id='60bf3e54' mangled-name='abi_PST_TYPE_FLOAT' visibility='default' elf-symbol-id='abi_PST_TYPE_FLOAT'/>
    <var-decl name='abi_PST_TYPE_INT32' type-id='2dc754b2' mangled-name='abi_PST_TYPE_INT32' visibility='default' elf-symbol-id='abi_PST_TYPE_INT32'/>
    <var-decl name='abi_PST_TYPE_INT64' type-id='bdbfe89d' mangled-name='abi_PST_TYPE_INT64' visibility='default' elf-symbol-id='abi_PST_TYPE_INT64'/>
    <var-decl name='abi_PST_TYPE_UINT32' type-id='328a7933' mangled-name='abi_PST_TYPE_UINT32' visibility='default' elf-symbol-id='abi_PST_TYPE_UINT32'/>
    <var-decl name='abi_PST_TYPE_UINT64' type-id='c29217a8' mangled-name='abi_PST_TYPE_UINT64' visibility='default' elf-symbol-id='abi_PST_TYPE_UINT64'/>
    <var-decl name='abi_PST_MAX_DEPTH' type-id='5208a493' mangled-name='abi_PST_MAX_DEPTH' visibility='default' elf-symbol-id='abi_PST_MAX_DEPTH'/>
    <var-decl name='abi_PST_VIA_MPI' type-id='92184d40' mangled-name='abi_PST_VIA_MPI' visibility='default' elf-symbol-id='abi_PST_VIA_MPI'/>
    <var-decl name='abi_PST_VIA_POSTMASTER' type-id='4e7b33fc' mangled-name='abi_PST_VIA_POSTMASTER' visibility='default' elf-symbol-id='abi_PST_VIA_POSTMASTER'/>
    <var-decl name='abi_PST_VIA_PARTITIONED' type-id='ec03becb' mangled-name='abi_PST_VIA_PARTITIONED' visibility='default' elf-symbol-id='abi_PST_VIA_PARTITIONED'/>
    <var-decl name='abi_PST_RING_PROGRESS' type-id='ba35e69f' mangled-name='abi_PST_RING_PROGRESS' visibility='default' elf-symbol-id='abi_PST_RING_PROGRESS'/>
    <var-decl name='abi_PST_RING_NO_HOPS' type-id='d4eb6120' mangled-name='abi_PST_RING_NO_HOPS' visibility='default' elf-symbol-id='abi_PST_RING_NO_HOPS'/>
    <var-decl name='abi_PST_REDUCE_SLOTS' type-id='e529d54d' mangled-name='abi_PST_REDUCE_SLOTS' visibility='default' elf-symbol-id='abi_PST_REDUCE_SLOTS'/>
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
    <function-type size-in-bits='64' id='900188ee'>
      <parameter type-id='da442d4a'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='fc6fcd24'>
      <parameter type-id='1545bbdc'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='682fde4c'>
      <parameter type-id='7a0e6a31'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c929f3ff'/>
    </function-type>
    <function-type size-in-bits='64' id='fc6df7cf'>
      <parameter type-id='1545bbdc'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='3f7962bf'/>
    </function-type>
    <function-type size-in-bits='64' id='1f508673'>
      <parameter type-id='1545bbdc'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='3040fa7b'/>
    </function-type>
    <function-type size-in-bits='64' id='5113b296'>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9f4b9b90'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7cb165a0'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='79d79ae9'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='8f0ee920'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='9d7f8253'>
      <parameter type-id='02410017'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='94fd8b40'>
      <parameter type-id='da442d4a'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='7408d286'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='c71eec1d'>
      <parameter type-id='da442d4a'/>
      <parameter type-id='1d2f1c36'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='0e32f30d'>
      <parameter type-id='da442d4a'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='7408d286'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='b767ec92'>
      <parameter type-id='da442d4a'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='cb785ebf'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='b339dfa5'>
      <parameter type-id='1c708d42'/>
      <parameter type-id='3668eca8'/>
      <parameter type-id='78c01427'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='e6d0945b'>
      <parameter type-id='f5e88c15'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='a7afa2f2'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='ee21e71c'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='844d0232'>
      <parameter type-id='2dc502a2'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='8f0ee920'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='83fa698a'>
      <parameter type-id='0013bf71'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='8f0ee920'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='ff3bada4'>
      <parameter type-id='4a2775a5'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='3513da73'>
      <parameter type-id='4a2775a5'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='7292109c'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='261a92c4'>
      <parameter type-id='32400342'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='40c7ff45'>
      <parameter type-id='32400342'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='8bf913e1'>
      <parameter type-id='32400342'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='a1129e93'>
      <parameter type-id='32400342'/>
      <parameter type-id='7292109c'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='f5a97d22'>
      <parameter type-id='32400342'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='cccda652'>
      <parameter type-id='32400342'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='7292109c'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='062f459c'>
      <parameter type-id='4373a64a'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='f3c27aa8'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='7e7b2bf7'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='a6370261'/>
      <parameter type-id='a6370261'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7408d286'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='342152c7'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='a6370261'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7408d286'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='f275cfcf'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='05ef3427'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7408d286'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='10185043'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='78c01427'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='ac0dfad2'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='77e79a4b'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='588c6e2c'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='77e79a4b'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='6a594fbf'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='e4aa4b17'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='484d8fd8'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='b3bb6675'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='632ca70d'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='ee21e71c'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='6bf97843'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='0aab9911'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='baf3b255'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='3bc440a4'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='82c55cb8'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='831667d2'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='baf3b255'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='82c55cb8'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='b95e2296'>
      <parameter type-id='4373a64a'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8f92235e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='96152391'>
      <parameter type-id='341192c7'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='22fc76e2'>
      <parameter type-id='341192c7'/>
      <parameter type-id='7292109c'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='b5db3411'>
      <parameter type-id='341192c7'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='842f8b18'>
      <parameter type-id='341192c7'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='77f47708'>
      <parameter type-id='341192c7'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='505bed1a'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='22d1cfd9'>
      <parameter type-id='341192c7'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='baf3b255'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='e56f131b'>
      <parameter type-id='341192c7'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='8f92235e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='6b5c6155'>
      <parameter type-id='341192c7'/>
      <parameter type-id='7acd98a2'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='3431b5e2'>
      <parameter type-id='97e6d947'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='228029f2'>
      <parameter type-id='97e6d947'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='63e171df'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='ac62beee'>
      <parameter type-id='97e6d947'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='688be96b'>
      <parameter type-id='41fa1cfd'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='92dab260'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='25fb2f54'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='71d8ca60'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='a6798dcc'/>
      <parameter type-id='f5e88c15'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='bc301685'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='e153a3a9'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='f5e88c15'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='4f9641b7'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='b9a44870'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='acd01db4'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='08a5f10c'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='7292109c'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='a8dfc5e4'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='63e171df'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='0acfd6c8'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='14bf5524'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='802f8ca5'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='24eb93be'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='711be063'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='9d10be7e'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='e7c4e244'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='0617ee91'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='093cba53'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='f5e88c15'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='39571f91'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='b9a44870'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='2e90e9e2'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='85acb230'/>
      <parameter type-id='7292109c'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='1a1a1fbb'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8d684697'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='30652aa3'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='85acb230'/>
      <parameter type-id='711be063'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='f52cf950'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='a0eb0f08'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='7e7bca3c'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9da381c4'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='d37350cb'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='94f43aad'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='45487404'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='ee21e71c'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='0a1eb40b'>
      <parameter type-id='41fa1cfd'/>
      <parameter type-id='85acb230'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='b8df4229'>
      <parameter type-id='2db17c4f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='9f940e12'>
      <parameter type-id='abe707ca'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='1cfc0120'>
      <parameter type-id='abe707ca'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='e5fc633d'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='aacc07f3'>
      <parameter type-id='abe707ca'/>
      <parameter type-id='4373a64a'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='10fa1f15'>
      <parameter type-id='a1e17a95'/>
      <parameter type-id='97e6d947'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='6967a696'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='d25a1554'>
      <parameter type-id='eb69b4f8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='63e171df'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='28569856'>
      <parameter type-id='eb69b4f8'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='d8961c9e'/>
    </function-type>
    <function-type size-in-bits='64' id='fe1923df'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='e198f38b'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c41f81c1'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='e198f38b'/>
      <parameter type-id='2db17c4f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a1f29954'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='7292109c'/>
      <parameter type-id='63e171df'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ae2eaa42'>
      <return type-id='8f92235e'/>
    </function-type>
    <function-type size-in-bits='64' id='0218103f'>
      <parameter type-id='da442d4a'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='1d3786e1'>
      <parameter type-id='8005c400'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='ef201622'>
      <parameter type-id='8005c400'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='b8272064'>
      <parameter type-id='cbd19cbb'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='b9321458'>
      <parameter type-id='1ecf27db'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='0530217c'>
      <parameter type-id='8005c400'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <return type-id='eaa32e2f'/>
    </function-type>
    <function-type size-in-bits='64' id='3bc18023'>
      <parameter type-id='8005c400'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='eaa32e2f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
